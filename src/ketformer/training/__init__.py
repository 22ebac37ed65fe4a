"""The one training loop that every model uses, and prediction in bounded memory."""

from ketformer.training.checkpoint import resumed_seed
from ketformer.training.history import History
from ketformer.training.inference import in_chunks, log_probabilities
from ketformer.training.loop import train

__all__ = ["History", "in_chunks", "log_probabilities", "resumed_seed", "train"]
