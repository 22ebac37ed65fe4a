"""How EQSAM and the transformers train on texts. The figures did best on folds of the reviews' training splits."""

from dataclasses import replace

from ketformer.recipes import defaults
from ketformer.recipes.spec import Summary, Training

_CIRCUIT_STEPS, _TRANSFORMER_STEPS = 2500, 250


def _counted(training: Training, data: Summary, dropout: float, steps: int) -> Training:
    dropout, epochs = dropout * defaults.fading(data, past=defaults.SMALL), min(defaults.text_epochs(data, steps), 200)
    return replace(training, word_vectors="counted", word_dropout=dropout, input_noise=0.0, epochs=epochs)


def for_circuit(training: Training, data: Summary) -> Training:
    """A circuit needs more steps than it takes word vectors to learn a few thousand texts by heart."""
    training = _counted(training, data, 0.5, _CIRCUIT_STEPS)
    return replace(training, word_vectors="frozen") if data.n_samples < defaults.LARGE else training


def for_transformer(training: Training, data: Summary) -> Training:
    """Weight decay does as much over the run, however long that is."""
    training = _counted(training, data, 0.3, _TRANSFORMER_STEPS)
    return replace(training, learning_rate=0.002, weight_decay=5 * min(1, 800 / data.n_samples))
