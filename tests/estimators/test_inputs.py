import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.preprocessing import OneHotEncoder

import ketformer as kf


def quick(**settings):
    return kf.EQSAMClassifier(**{"epochs": 30, "random_state": 0} | settings)


@pytest.fixture
def frame(images):
    """Only `colour` tells the classes apart."""
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "size": pd.array([None, *rng.integers(9, size=59)], "Int64"),
            "colour": np.array(["red", "green", None])[images[1]],
            "grade": pd.Categorical(rng.integers(2, size=60)),
            "day": pd.Timestamp("2024-01-01", tz="UTC") + pd.to_timedelta(rng.integers(99, size=60), "D"),
        }
    )


def test_a_frame_is_learned_saved_and_matched_by_name(frame, images, tmp_path):
    labels = pd.Series(images[1] + 5, dtype="Int64")
    model = quick(epochs=100).fit(frame, labels)
    assert model.predict(frame).dtype == np.int64
    assert model.score(frame, labels) > 0.9
    model.save(tmp_path / "model")
    shuffled = frame.iloc[::-1, ::-1].rename(columns=str.upper).assign(label=1)
    np.testing.assert_allclose(
        kf.load(tmp_path / "model").predict_proba(shuffled)[::-1], model.predict_proba(frame), 1e-5
    )
    with pytest.raises(ValueError, match="no column 'size'"):
        model.predict(frame.drop(columns="size"))
    with pytest.raises(ValueError, match="column 'size' holds 'big'"):
        model.predict(frame.assign(size="big"))


def test_a_frame_of_numbers_trains_like_its_array_and_gaps_count_as_the_mean(images):
    table = pd.DataFrame(images[0][:, :, 0].astype(float), columns=list("abcdef"))
    model, probabilities = (
        quick().fit(table, images[1]),
        quick().fit(table.to_numpy(), images[1]).predict_proba(table.to_numpy()),
    )
    np.testing.assert_allclose(model.predict_proba(table), probabilities, 1e-4)
    with pytest.warns(UserWarning, match="feature names"):
        np.testing.assert_allclose(model.predict_proba(table.to_numpy()), probabilities, 1e-4)
    np.testing.assert_allclose(
        model.predict_proba(table.assign(a=np.nan)), model.predict_proba(table.assign(a=table["a"].mean())), 1e-4
    )


def test_a_polars_frame_is_learned_and_predicted(images):
    polars = pytest.importorskip("polars")
    table = polars.DataFrame(images[0][:, :, 0], schema=list("abcdef"))
    assert quick().fit(table, polars.Series(images[1])).score(table.select(list("fedcba")), images[1]) > 0.9


def test_your_own_tokenizer_gets_the_frame(frame, images):
    model = quick(tokenizer=make_column_transformer((OneHotEncoder(), ["colour"]))).fit(frame, images[1])
    assert model.score(frame.iloc[:, ::-1], images[1]) == 1


def test_a_missing_label_is_refused(frame):
    with pytest.raises(ValueError, match="1 samples have no label"):
        quick().fit(frame, frame["size"])


def test_too_many_tokens_are_refused(images):
    with pytest.raises(ValueError, match="the limit is 65,536"):
        quick(n_tokens=70_000).fit(*images)


def test_tensors_are_taken_even_if_they_track_gradients(images):
    torch = pytest.importorskip("torch")
    samples, labels = torch.tensor(images[0], dtype=torch.float32, requires_grad=True), torch.tensor(images[1])
    model = quick().fit(samples, labels, validation_data=(samples, labels))
    np.testing.assert_array_equal(
        model.predict_proba(samples.bfloat16()), quick().fit(*images).predict_proba(images[0])
    )
    assert model.score(samples, labels) > 0.9
