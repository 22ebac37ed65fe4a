"""External attention, in PGKET's transformer."""

from typing import Any

from ketformer import nn
from ketformer.recipes.recipe import recipe
from ketformer.recipes.spec import Summary
from ketformer.recipes.transformer import Transformer


@recipe
class External(Transformer):
    """A transformer with external attention, to 64 memories by default. It is classical, and ignores the backend."""

    module = nn.ExternalTransformer

    def sizes(self, data: Summary, n_tokens: int, width: int) -> dict[str, Any]:
        return super().sizes(data, n_tokens, width) | {"n_memories": 64}
