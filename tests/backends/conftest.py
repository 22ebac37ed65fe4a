import pytest

from ketformer.backends.hardware import jobs


@pytest.fixture(autouse=True)
def journals(tmp_path, monkeypatch):
    """Each test is a new process on a new machine, where polling takes no time."""
    monkeypatch.setenv("KETFORMER_JOBS", str(tmp_path / "jobs"))
    monkeypatch.setattr(jobs, "POLLING_PAUSES", (0, 0))
    monkeypatch.setattr(jobs, "_unreached", {})
    return tmp_path / "jobs"
