"""GKSAM, in PGKET's transformer."""

from ketformer import nn
from ketformer.recipes.recipe import recipe
from ketformer.recipes.transformer import DistanceTransformer


@recipe
class GKSAM(DistanceTransformer):
    """PGKET with a free matrix in place of the optical circuit. It is classical, and ignores the backend."""

    module = nn.GKSAM
