"""Layers and models as PyTorch modules."""

try:
    import torch  # noqa: F401
except ModuleNotFoundError as error:
    raise ImportError('This needs PyTorch. In ketformer\'s folder, run: pip install ".[torch]"') from error

from ketformer.torch.attention import MultiheadAttention
from ketformer.torch.module import Layer, wrap

__all__ = ["Layer", "MultiheadAttention", "wrap"]
