"""GKSAM, in PGKET's transformer."""

from ketformer import nn
from ketformer.recipes.recipe import recipe
from ketformer.recipes.transformer import Transformer


@recipe
class GKSAM(Transformer):
    """PGKET with a free matrix in place of the optical circuit. It is classical, and ignores the backend."""

    module = nn.GKSAM
