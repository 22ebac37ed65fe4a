"""Everything that changes while a model trains."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
from numpy.typing import NDArray

from ketformer.training.batches import Batches
from ketformer.training.fingerprint import is_key, raw_bytes
from ketformer.training.history import History


class Snapshot(NamedTuple):
    """A run between two steps. Later steps leave it as it is."""

    arrays: dict[str, Any]
    facts: dict[str, Any]  # fit for JSON


def _stored(array: Any) -> NDArray[np.uint8]:
    """As bytes, because an optimiser's state may hold types that no file format knows, such as keys."""
    return raw_bytes(jnp.asarray(array))


def _restored(stored: NDArray[np.uint8], like: Any) -> jax.Array:
    if is_key(like):
        return jax.random.wrap_key_data(_restored(stored, jax.random.key_data(like)), impl=jax.random.key_impl(like))
    return jax.device_put(stored.view(jax.dtypes.canonicalize_dtype(like.dtype)).reshape(like.shape))


@dataclass
class TrainingState:
    model: Any
    best_model: Any
    optimizer_state: optax.OptState
    batches: Batches
    last_step: int  # early stopping brings it forward
    has_accuracy: bool
    steps_done: int = 0
    history: History = field(default_factory=History)
    unfinished_epoch: NDArray = field(default_factory=lambda: np.zeros((0, 3)))  # a tally for each of its steps

    def record(self, tallies: NDArray) -> bool:
        """Take in more steps' tallies, and say whether they ended an epoch."""
        self.steps_done, per_epoch = self.steps_done + len(tallies), self.batches.per_epoch
        tallies = np.concatenate([self.unfinished_epoch, tallies])
        finished, self.unfinished_epoch = np.split(tallies, [len(tallies) - len(tallies) % per_epoch])
        loss, right, count = finished.reshape(-1, per_epoch, 3).sum(1).T
        self.history.loss += (loss / count).tolist()
        self.history.accuracy += (right / count).tolist() * self.has_accuracy
        return len(finished) > 0

    def record_validation(self, loss: float, right: float, count: float, patience: int | None) -> None:
        self.history.validation_loss.append(float(loss / count))
        self.history.validation_accuracy += [float(right / count)] * self.has_accuracy
        epochs_since_best = self.history.epochs - 1 - np.argmin(self.history.validation_loss)
        if epochs_since_best == 0:
            self.best_model = self.model
        if epochs_since_best == patience:
            self.last_step = self.steps_done

    def snapshot(self) -> Snapshot:
        unused, generators = self.batches.position()
        trained = filter(eqx.is_array, jax.tree.leaves((self.model, self.best_model, self.optimizer_state)))
        arrays = {f"trained.{number}": _stored(array) for number, array in enumerate(trained)}
        facts = {
            "last_step": self.last_step,
            "steps_done": self.steps_done,
            "history": {name: list(values) for name, values in vars(self.history).items()},
            "generators": generators,
        }
        return Snapshot(arrays | {"unused": unused, "unfinished_epoch": self.unfinished_epoch}, facts)

    def restore(self, snapshot: Snapshot) -> None:
        """Resume from a snapshot of a run that began as this one did."""
        arrays, facts = snapshot
        trained, fixed = eqx.partition((self.model, self.best_model, self.optimizer_state), eqx.is_array)
        leaves, structure = jax.tree.flatten(trained)
        leaves = [_restored(arrays[f"trained.{number}"], like) for number, like in enumerate(leaves)]
        self.model, self.best_model, self.optimizer_state = eqx.combine(jax.tree.unflatten(structure, leaves), fixed)
        self.last_step, self.steps_done = facts["last_step"], facts["steps_done"]
        self.history, self.unfinished_epoch = History(**facts["history"]), arrays["unfinished_epoch"]
        self.batches.seek(arrays["unused"], facts["generators"])
