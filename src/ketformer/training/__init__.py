"""The one training loop that every model uses, and prediction in bounded memory."""

from ketformer.training.checkpoint import resumed_seed
from ketformer.training.history import History
from ketformer.training.inference import in_chunks, log_probabilities, outputs
from ketformer.training.loop import train

__all__ = ["History", "in_chunks", "log_probabilities", "outputs", "resumed_seed", "train"]
