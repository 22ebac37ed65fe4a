"""Answers with finite shots and noise."""

from ketformer.backends.exact import Exact
from ketformer.backends.noisy_optics import NoisyOptics


class Noisy(NoisyOptics, Exact):
    """The same questions, with finite shots and noise. Models can train under it.

    Args:
        shots: repeats of each circuit, or None for exact chances.
        photon_loss: the share of light lost before each detector.
        dark_counts: the chance that a detector clicks in the dark, in each shot.
        phase_error: the standard deviation, in radians, of an error on each beamsplitter's two angles.
    """
