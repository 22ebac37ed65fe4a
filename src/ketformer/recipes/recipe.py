"""The base of recipes, with the settings that all of them have."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cache
from typing import Annotated, Any, ClassVar, TypeVar, dataclass_transform, get_origin

import equinox as eqx
import numpy as np

from ketformer import nn
from ketformer.data.tokenizers.features import Tokenizer
from ketformer.data.tokenizers.reading import Choice
from ketformer.data.tokenizers.request import TokenRequest
from ketformer.data.words import WordTokenizer
from ketformer.engine.qubits.evolve import MAX_QUBITS
from ketformer.recipes import defaults, own_circuits
from ketformer.recipes.constraints import Amount, Between, Count
from ketformer.recipes.spec import Spec, Summary, Training, WordVectors
from ketformer.training.loop import Schedule

T = TypeVar("T", bound="Recipe")

Qubits = Annotated[int, Between(1, MAX_QUBITS)]
Layers = Annotated[int, Between(0, 1000)]
SomeLayers = Annotated[int, Between(1, 100)]
QUBIT_NOISES = frozenset({"shots", "depolarizing", "gate_error", "readout_error", "device"})


@cache
def _arguments(module: type) -> dict[str, Any]:
    """A module's arguments with their defaults, or None. It may hand some on to its base classes."""
    constructors = (vars(base)["__init__"] for base in reversed(module.__mro__[:-1]) if "__init__" in vars(base))
    return {
        name: None if argument.default is argument.empty else argument.default
        for constructor in constructors
        for name, argument in inspect.signature(constructor).parameters.items()
    }


@dataclass_transform(kw_only_default=True, frozen_default=True)
def recipe(cls: type[T]) -> type[T]:
    """Make a class's fields its settings. One with no default takes its module's, so that none is written twice."""
    for name, hint in inspect.get_annotations(cls).items():
        if name not in vars(cls) and get_origin(hint) is not ClassVar:
            setattr(cls, name, _arguments(cls.module)[name])
    return dataclass(cls, kw_only=True, frozen=True, eq=False)


@recipe
class Recipe(ABC):
    """The settings that shape every model. Those left as None are chosen from the data, or by the `preset`.

    Args:
        n_tokens: the patches of an image, the windows of a series, or the groups of a table's columns.
        n_features: keep this many PCA features of the whole sample, in place of patches or columns.
        tokenizer: "image", "series" or "sequence" (a token for each step) says how to read a 3-D array, and
            "passthrough" takes ready tokens of shape (samples, tokens, width). A scikit-learn transformer makes
            features or tokens of your own.
        epochs: passes over the data. By default, enough for a few thousand steps.
        batch_size, learning_rate, weight_decay: AdamW's.
        input_noise: Gaussian noise on the tokens while training, as a share of the widest feature's spread. Of a
            list, cross-validation on the training samples picks the best.
        image_shift: move each training image by whole pixels, afresh for each batch, with this standard deviation.
        word_dropout: hide this share of each training text's words, afresh for each batch.
        word_vectors: "random" ones start near zero. "counted" ones start from the mean label of the training texts
            that hold each word, and "frozen" ones stay there.
        calibrate: set the trained model's temperature by cross-validation on the training samples. By default, EQSAM
            and the transformers do so on all but large images and texts, and on tables they also try three noises.
        schedule: "cosine", the default, lowers the learning rate to 0 over the run, and "constant" keeps it.
        patience: stop after this many epochs without a lower validation loss, and keep the best epoch.
            Without `validation_data`, a tenth of the training data is held out.
    """

    n_tokens: Count | None = None
    n_features: Count | None = None
    tokenizer: Choice = None
    epochs: Count | None = None
    batch_size: Count | None = None
    learning_rate: Annotated[float, Between(0, exclusive=True)] | None = None
    weight_decay: Amount | None = None
    input_noise: Amount | Sequence[Amount] | None = None
    image_shift: Amount | None = None
    word_dropout: Annotated[float, Between(0, 1)] | None = None
    word_vectors: WordVectors | None = None
    calibrate: bool | None = None
    schedule: Schedule | None = None
    patience: Count | None = None

    module: ClassVar[Any]
    noises: ClassVar[frozenset[str]] = frozenset()  # the settings of `Noisy` that can change this model's answers
    gives_logits: ClassVar[bool] = False  # any scores of the classes, and not their log-probabilities

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if isinstance(value, np.generic):  # a small NumPy integer would overflow
                object.__setattr__(self, name, value.item())

    @abstractmethod
    def tokens(self, data: Summary) -> TokenRequest: ...

    def sizes(self, data: Summary, n_tokens: int, width: int) -> dict[str, Any]:
        """The module's arguments that follow from the data. A setting that is named like one overrides it."""
        return {}

    def training(self, data: Summary) -> Training:
        """The defaults. A setting that is named like one overrides it."""
        return Training(epochs=defaults.epochs(data), batch_size=defaults.batch_size(data))

    def presets(self, data: Summary) -> dict[str, dict[str, Any]]:
        """What each value of the setting `preset` stands for."""
        return {}

    def request(self, **choices: Any) -> TokenRequest:
        settings: dict[str, Any] = {"n_tokens": self.n_tokens, "n_features": self.n_features}
        return TokenRequest(**settings | choices)

    @property
    def module_class(self) -> Any:
        return self.module

    @property
    def takes_text(self) -> bool:
        """A factory function hides its module, which gets the benefit of the doubt."""
        own = self.module_class
        return not isinstance(own, type) or "mask" in inspect.signature(own.__call__).parameters

    def resolve(self, data: Summary) -> Spec:
        if data.kind == "text" and not self.takes_text:
            raise ValueError(
                "This model reads a fixed set of features, not a sequence of words: its module takes no `mask`. "
                "`ketformer models` lists the models that take text."
            )
        for name, kind in {"image_shift": "image", "word_dropout": "text"}.items():
            if getattr(self, name) and data.kind != kind:
                raise ValueError(f'{name} needs {kind}s, but the samples were read as "{data.kind}".')
        preset = self.presets(data).get(getattr(self, "preset", ""), {})
        filled = replace(self, **{name: value for name, value in preset.items() if getattr(self, name) is None})
        given = {name: value for name, value in vars(filled).items() if value is not None}
        tokens = filled.tokens(data).resolved(data.kind, data.shape)
        training = {field.name: given[field.name] for field in fields(Training) if field.name in given}
        sizes = filled.arguments(data, tokens, given)
        return Spec(data=data, tokens=tokens, sizes=sizes, training=replace(filled.training(data), **training))

    def arguments(self, data: Summary, tokens: TokenRequest, given: dict[str, Any]) -> dict[str, Any]:
        named = {name: default for name, default in _arguments(self.module).items() if name in vars(self)}
        chosen = named | self.sizes(data, *tokens.shape) | data.head
        return chosen | {name: given[name] for name in named.keys() & given.keys()}

    def build(self, sizes: dict[str, Any], tokenizer: Tokenizer, key: Any) -> eqx.Module:
        module = self.module(**sizes, key=key)
        if not isinstance(tokenizer, WordTokenizer):
            return module
        return nn.OnWords(module, n_words=len(tokenizer.vocabulary), width=tokenizer.token_shape[1], key=~key)


@recipe
class CircuitRecipe(Recipe):
    """A model with trainable circuits.

    Args:
        frozen_circuits: an ablation, in which the circuits keep their initial weights, and only classical ones train.
    """

    frozen_circuits: bool = False

    noises = QUBIT_NOISES

    def __post_init__(self) -> None:
        super().__post_init__()
        vars(self).update(own_circuits.imported(vars(self)))

    def arguments(self, data: Summary, tokens: TokenRequest, given: dict[str, Any]) -> dict[str, Any]:
        arguments = super().arguments(data, tokens, given)
        return {name: value for name, value in arguments.items() if value or name not in own_circuits.SETTINGS}
