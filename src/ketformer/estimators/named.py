"""Make each recipe's classifier and regressor."""

import inspect
from dataclasses import field, fields, make_dataclass
from functools import cache
from importlib import import_module
from typing import Any, Self

from ketformer.estimators.classifier import Classifier
from ketformer.estimators.estimator import Estimator
from ketformer.estimators.registry import MODELS
from ketformer.estimators.regressor import Regressor
from ketformer.recipes.own_module import OwnModule
from ketformer.recipes.recipe import Recipe

OWN_MODULE = "module"  # in a model file, in place of a name from the registry


def _docstring(recipe: type[Recipe]) -> str:
    """The recipe's own description, with the arguments that it inherits. `Recipe` describes the common ones."""
    own = [inspect.cleandoc(base.__doc__ or "") for base in recipe.__mro__[: recipe.__mro__.index(Recipe)]]
    arguments = "\n".join(filter(None, (text.partition("Args:\n")[2] for text in own)))
    summary = own[0].partition("Args:")[0].strip()
    return f"{summary}\n\n`Recipe` and `Settings` describe the settings that all models share.\n\nArgs:\n{arguments}"


def _estimator(stem: str, name: str, recipe: type[Recipe], base: type[Estimator], *more: type) -> Any:
    """A class whose `__init__` only stores the recipe's settings and its own, as scikit-learn wants."""
    settings = [(each.name, each.type, field(default=each.default, kw_only=each.kw_only)) for each in fields(recipe)]
    namespace = {"model_name": name, "recipe_class": recipe, "__doc__": _docstring(recipe)}
    made = make_dataclass(
        stem + base.__name__, settings, bases=(*more, base), namespace=namespace, eq=False, repr=False
    )
    made.__module__ = "ketformer"  # where pickle finds it
    return made


@cache
def _registered(name: str, base: type[Estimator]) -> Any:
    file, _, stem = MODELS[name].recipe.partition(".")
    return _estimator(stem, name, getattr(import_module(f"ketformer.recipes.{file}"), stem), base)


def estimator_named(name: str, task: str = "classification") -> Any:
    """The estimator's class. A classifier also takes the task "multi-label"."""
    if name.lower() not in MODELS:
        raise ValueError(f"Unknown model {name!r}. The models are: {', '.join(MODELS)}.")
    return _registered(name.lower(), Regressor if task == "regression" else Classifier)


class _ModuleSettings:
    module_settings: dict[str, Any] | None

    def set_params(self, **settings: Any) -> Self:
        """`module__NAME` sets one entry of `module_settings`."""
        own = {name: settings.pop(name) for name in list(settings) if name.startswith("module__")}
        super().set_params(**settings)  # type: ignore[misc]
        if own:
            named = {name.removeprefix("module__"): value for name, value in own.items()}
            self.module_settings = (self.module_settings or {}) | named
        return self


ModuleClassifier: Any = _estimator("Module", OWN_MODULE, OwnModule, Classifier, _ModuleSettings)
ModuleRegressor: Any = _estimator("Module", OWN_MODULE, OwnModule, Regressor, _ModuleSettings)
