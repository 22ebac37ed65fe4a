"""Train a classical network on tokens of our own making, with the augmentation that the study's models get."""

from dataclasses import replace
from typing import Any

from ketformer.data.targets import REGRESSION
from ketformer.estimators.named import ModuleClassifier, ModuleRegressor
from ketformer.recipes.own_module import OwnModule
from ketformer.recipes.spec import Spec, Summary


class _OnKnownImages(OwnModule):
    """A recipe refuses to shift what a transformer reads, since it may not be images. A study knows that it is."""

    def resolve(self, data: Summary) -> Spec:
        spec = OwnModule.resolve(replace(self, image_shift=None), data)
        return replace(spec, training=replace(spec.training, image_shift=self.image_shift or 0.0))


class NetworkClassifier(ModuleClassifier):
    recipe_class = _OnKnownImages


class NetworkRegressor(ModuleRegressor):
    recipe_class = _OnKnownImages


def network_for(task: str) -> Any:
    return NetworkRegressor if task == REGRESSION else NetworkClassifier
