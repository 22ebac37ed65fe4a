"""Attention in memory linear in the length: Gaussian-kernel attention, and the softmax attention beneath it."""

from ketformer.engine.attention.gaussian import gaussian_attention, gaussian_logits
from ketformer.engine.attention.masks import Mask
from ketformer.engine.attention.softmax import softmax_attention

__all__ = ["Mask", "gaussian_attention", "gaussian_logits", "softmax_attention"]
