"""A stand-in for a paid service. It runs on Aer, and nothing tells that it is a simulator."""

from qiskit.primitives import BaseSamplerV2
from qiskit.primitives.containers.sampler_pub import SamplerPub
from qiskit_aer.primitives import SamplerV2


class Job:
    def __init__(self, provider, number, result):
        self.provider, self.number, self.outcome, self.is_cancelled = provider, number, result, False

    def job_id(self):
        return f"job-{self.number}"

    def result(self):
        self.provider.events.append(f"wait {self.number}")
        if self.is_cancelled:
            raise RuntimeError("cancelled")
        if errors := self.provider.errors.get(self.number):
            raise errors.pop(0)
        return self.outcome

    def done(self):
        return self.number not in self.provider.errors

    def cancel(self):
        self.is_cancelled = True


class Provider(BaseSamplerV2):
    """`errors` lists, by a job's number, what waiting for it raises. The job numbered `refuses` is never accepted."""

    def __init__(self, errors=None, refuses=None, **simulator):
        self.token, self.errors, self.refuses, self.simulator = "s3cret-token", errors or {}, refuses, simulator
        self.jobs, self.events, self.circuits, self.sizes, self.shots = {}, [], [], [], 0

    def run(self, pubs, *, shots=None):
        if (number := len(self.sizes) + 1) == self.refuses:
            self.refuses = None
            raise ConnectionError("503")
        pubs = [SamplerPub.coerce(pub, shots) for pub in pubs]
        self.circuits += [pub.circuit for pub in pubs]
        self.sizes.append(sum(pub.size for pub in pubs))
        self.shots += self.sizes[-1] * shots
        self.events.append(f"submit {number}")
        result = SamplerV2(seed=100_000 * number, options={"backend_options": self.simulator}).run(pubs).result()
        return self.jobs.setdefault(f"job-{number}", Job(self, number, result))
