"""The recipe of a user's own module."""

from collections.abc import Callable
from dataclasses import field
from functools import partial
from typing import Any

from ketformer.data.tokenizers.request import ANGLE_SPREAD, TokenRequest
from ketformer.recipes.constraints import Count
from ketformer.recipes.pgket import PGKET
from ketformer.recipes.recipe import QUBIT_NOISES, CircuitRecipe, recipe
from ketformer.recipes.spec import Summary


@recipe
class OwnModule(CircuitRecipe):
    """Your own Equinox module, with our tokenizers, training loop, checkpoints and model file.

    Args:
        module: built as `module(n_tokens=, width=, n_outputs=, key=)`, and called as `module(tokens, backend)`. It
            returns a score for each class, the log-odds of each label, or each target in standard deviations from
            its mean. To take text, it also accepts `mask`.
        module_settings: more arguments of `module`. In a grid search, `module__depth` names the one called `depth`.
        token_width: the features of a token. 4 by default.
    """

    module: Callable[..., Any] = field(kw_only=False)  # type: ignore[misc]
    module_settings: dict[str, Any] | None = None
    token_width: Count | None = None

    noises = QUBIT_NOISES | PGKET.noises
    gives_logits = True

    @property
    def module_class(self) -> Any:
        return self.module.func if isinstance(self.module, partial) else self.module

    def tokens(self, data: Summary) -> TokenRequest:
        choices = {"default_width": 4, "most_tokens": 64, "spread": ANGLE_SPREAD}
        return self.request(width=self.token_width, width_name="token_width", **choices)

    def arguments(self, data: Summary, tokens: TokenRequest, given: dict[str, Any]) -> dict[str, Any]:
        n_tokens, width = tokens.shape
        return {"n_tokens": n_tokens, "width": width, "n_outputs": data.n_outputs} | (self.module_settings or {})
