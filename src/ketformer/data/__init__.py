"""Data sets, and the tokenizers that turn samples into tokens."""

from ketformer.data.augmentation import RandomShifts, WordDropout
from ketformer.data.datasets import Dataset, load_dataset
from ketformer.data.sources import SOURCES

DATASET_NAMES = tuple(SOURCES)

__all__ = ["DATASET_NAMES", "Dataset", "RandomShifts", "WordDropout", "load_dataset"]
