"""PGKET's settings. Its defaults and preset are those of the transformer around it."""

from ketformer import nn
from ketformer.recipes.recipe import recipe
from ketformer.recipes.transformer import DistanceTransformer


@recipe
class PGKET(DistanceTransformer):
    """A transformer whose encoder scores pairs of tokens with a photonic circuit. Each head has a mesh of its own.

    Args:
        frozen_circuits: an ablation, in which the optics keep their initial weights, and only classical ones train.
    """

    frozen_circuits: bool = False

    module = nn.PGKET
    noises = frozenset({"shots", "photon_loss", "dark_counts", "phase_error"})
