import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from ketformer.training import in_chunks, log_probabilities, train
from ketformer.training.batches import Batches
from ketformer.training.objective import examples


class Linear(eqx.Module):
    weights: jax.Array

    def __call__(self, inputs, backend):
        return jax.nn.log_softmax(inputs @ self.weights)


MODEL = Linear(jnp.zeros((3, 2)))
X = np.random.default_rng(0).normal(size=(33, 3)).astype(np.float32)
Y = (X[:, 0] > 0).astype(int)


def test_every_epoch_takes_every_sample_once_in_a_new_order():
    batches = Batches(examples(np.arange(10), np.arange(1, 11)), 4, seed=0)
    parts = ((batches.take(n_steps), n_steps) for n_steps in (1, 4, 1))
    taken = np.concatenate([(part.targets * part.weights)[:n_steps] for part, n_steps in parts]).reshape(2, 12)
    np.testing.assert_array_equal(np.sort(taken), [[0, 0, *range(1, 11)]] * 2)
    assert (taken[0] != taken[1]).any()


@pytest.mark.parametrize("choice", [{"learning_rate": 0.1, "schedule": "constant"}, {"optimizer": optax.adam(0.1)}])
def test_it_equals_a_plain_adam_loop_with_a_short_last_batch(choice):
    trained, history = train(MODEL, X, Y, epochs=2, batch_size=32, seed=5, **choice)
    model, adam, generator, losses = MODEL, optax.adam(0.1), np.random.default_rng(5), []
    state = adam.init(model)
    for _ in range(2):
        for batch in np.split(generator.permutation(33), [32]):
            loss, gradients = jax.value_and_grad(lambda m, b: -m(X[b], None)[np.arange(len(b)), Y[b]].mean())(
                model, batch
            )
            update, state = adam.update(gradients, state)
            model = eqx.apply_updates(model, update)
            losses.append(loss * len(batch) / 33)
    np.testing.assert_allclose(trained.weights, model.weights, atol=1e-6)
    np.testing.assert_allclose(history.loss, np.reshape(losses, (2, 2)).sum(1), atol=1e-6)


def test_weight_decay_is_adamws():
    ours, theirs = (
        train(MODEL, X, Y, epochs=9, **choice)[0].weights
        for choice in (
            {"weight_decay": 3.0, "schedule": "constant"},
            {"optimizer": optax.adamw(0.01, weight_decay=3.0)},
        )
    )
    np.testing.assert_allclose(ours, theirs, atol=1e-6)


@pytest.mark.parametrize("optimizer", [optax.lbfgs(), optax.MultiSteps(optax.adam(0.1), 2)])
def test_optimisers_that_search_or_accumulate_work(optimizer):
    assert train(MODEL, X, Y, epochs=12, batch_size=33, optimizer=optimizer)[1].loss[-1] < 0.45


def test_small_numpy_integers_do_not_overflow():
    assert train(MODEL, X, Y, epochs=np.int8(50), batch_size=np.uint8(4))[1].epochs == 50


@pytest.mark.parametrize(
    ("labels", "epochs", "message"), [(Y + 1, 1, "from 0 to 1"), (Y[:, None], 1, "labels are"), (Y, 0, "at least 1")]
)
def test_labels_that_the_model_cannot_give_are_refused(labels, epochs, message):
    with pytest.raises(ValueError, match=message):
        train(MODEL, X, labels, epochs=epochs)


def test_input_noise_is_fresh_and_spares_labels():
    inputs, labels, _ = Batches(examples(np.zeros((500, 2)), np.ones(500)), 500, seed=0, noise=0.3).take(2)
    assert inputs[:2].std() == pytest.approx(0.3, rel=0.05)
    assert abs(np.corrcoef(inputs[0].ravel(), inputs[1].ravel())[0, 1]) < 0.1
    assert (labels[:2] == 1).all()


def test_in_one_batch_a_weight_equals_repeating_the_sample():
    weights = np.arange(33) % 3
    weighted = train(MODEL, X, Y, epochs=20, batch_size=33, sample_weight=weights)
    repeated = train(MODEL, X.repeat(weights, 0), Y.repeat(weights), epochs=20, batch_size=33)
    np.testing.assert_allclose(weighted[0].weights, repeated[0].weights, atol=1e-6)
    np.testing.assert_allclose(weighted[1].loss, repeated[1].loss, atol=1e-6)


class Line(eqx.Module):
    gradient: jax.Array
    offset: jax.Array

    def __call__(self, inputs, backend):
        return inputs @ self.gradient + self.offset


def absolute_error(outputs, targets):
    return abs(outputs - targets)


def test_a_loss_of_your_own_is_minimised_over_the_trainable_weights():
    start, y = Line(jnp.zeros(3), jnp.full((), 0.5)), X @ [1, -2, 0] + 0.5
    settings = {"epochs": 300, "learning_rate": 0.05, "trainable": lambda _: Line(True, False), "weight_decay": 1.0}
    model, history = train(start, X, y, loss=absolute_error, validation=(X, y), **settings)
    np.testing.assert_allclose(model.gradient, [1, -2, 0], atol=0.01)
    assert (model.offset, history.accuracy, history.validation_accuracy) == (0.5, [], [])
    assert history.validation_loss[-1] == pytest.approx(float(abs(model(X, None) - y).mean()), abs=1e-6)
    with pytest.raises(ValueError, match="a value for each of 32 samples"):
        train(start, X, y, epochs=1, loss=lambda *pair: absolute_error(*pair).mean())


def test_callbacks_see_every_epoch_and_can_stop_training():
    seen = []
    callbacks = [lambda _, history: history.epochs == 3, lambda model, _: seen.append(model.weights) or "logged"]
    model, history = train(MODEL, X, Y, epochs=50, batch_size=8, callbacks=callbacks)
    assert history.epochs == len(seen) == 3
    np.testing.assert_array_equal(seen[-1], model.weights)


def test_a_seed_replays_a_run():
    first, again, other = (
        train(MODEL, X, Y, epochs=300, batch_size=4, input_noise=0.001, seed=seed) for seed in (1, 1, 2)
    )
    np.testing.assert_array_equal(first[0].weights, again[0].weights)
    assert first[1] == again[1] != other[1]
    assert first[1].epochs == 300
    assert first[1].accuracy[-1] == 1


def test_early_stopping_returns_the_best_epoch():
    model, history = train(MODEL, X, Y, epochs=50, validation=(X, 1 - Y), patience=3)
    assert history.epochs == 4
    loss = -in_chunks(log_probabilities, model, X)[np.arange(33), 1 - Y].mean()
    assert loss == pytest.approx(history.validation_loss[0]) == min(history.validation_loss)


def test_validation_alone_changes_nothing():
    plain, watched = (train(MODEL, X, Y, epochs=5, batch_size=8, validation=data) for data in (None, (X, Y)))
    np.testing.assert_array_equal(plain[0].weights, watched[0].weights)
    assert len(watched[1].validation_accuracy) == 5


def test_a_loss_that_stops_being_finite_is_an_error():
    with pytest.raises(FloatingPointError, match="stopped being finite in epoch 2"):
        train(MODEL, X * 1e10, Y, epochs=5, batch_size=33, optimizer=optax.sgd(1e30))


def test_the_progress_bar_shows_loss_and_accuracy_on_standard_error(capsys):
    _, history = train(MODEL, X, Y, epochs=3, progress=True)
    out, err = capsys.readouterr()
    assert out == ""
    assert "epoch 3/3" in err
    assert f"loss {history.loss[-1]:.3f}  accuracy {history.accuracy[-1]:.1%}" in err


def test_prediction_runs_in_bounded_chunks_and_keeps_the_order():
    shapes = []

    def wide(model, inputs, backend):
        shapes.append(len(inputs))
        return (inputs[:, None] + jnp.zeros(2**16)).max(1)

    numbers = np.arange(1001, dtype=np.float32)
    np.testing.assert_array_equal(in_chunks(wide, MODEL, numbers), numbers)
    assert shapes[-1] * 2**16 <= 2**22
