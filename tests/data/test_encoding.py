import json

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import ketformer as kf
from ketformer.data.frames import as_pandas
from ketformer.data.tables.encoding import TableEncoder


@pytest.fixture
def reviews():
    """The label is whether two things hold: the review praises, and the item is large."""
    rng, fillers = np.random.default_rng(0), ["the", "item", "came", "today", "in", "a", "box", "and", "was"]
    praises, size = rng.integers(2, size=300), rng.normal(size=300)
    texts = [" ".join([*rng.choice(fillers, 5), ["poor", "great"][each]]) for each in praises]
    frame = pd.DataFrame({"review": texts, "size": size, "shop": rng.choice(["east", "west", "web"], 300)})
    return frame, (praises > 0) & (size > 0)


def test_text_and_other_columns_both_reach_the_features(reviews):
    frame, labels = reviews
    encoder = TableEncoder.fit(frame[:200])
    model = LogisticRegression(C=100).fit(encoder.transform(frame[:200]), labels[:200])
    assert model.score(encoder.transform(frame[200:]), labels[200:]) > 0.93  # either alone gives 0.75


def test_an_encoder_is_restored_from_plain_data(reviews):
    encoder = TableEncoder.fit(reviews[0])
    description, arrays = encoder.describe()
    new = pd.DataFrame({"shop": ["north", "WEB"], "size": [None, 1.0], "review": [None, "great unheard-of box"]})
    restored = TableEncoder.restore(json.loads(json.dumps(description)), arrays).transform(new)
    np.testing.assert_array_equal(restored, encoder.transform(new))
    np.testing.assert_allclose(restored[:, -4:], [encoder.transform(reviews[0]).mean(0)[-4:], [0, 1, 0, 1]])
    with pytest.raises(ValueError, match="contradict"):
        TableEncoder.restore(description, arrays | {"fill": np.zeros(3)})


def test_the_order_of_a_frames_columns_changes_nothing(reviews):
    frame, turned = reviews[0], reviews[0].iloc[:, ::-1]
    np.testing.assert_array_equal(TableEncoder.fit(frame).transform(frame), TableEncoder.fit(turned).transform(turned))


def test_a_polars_frame_becomes_a_pandas_one():
    polars = pytest.importorskip("polars")
    frame = polars.DataFrame({"size": [1.5, None], "shop": ["east", "west"]})
    assert as_pandas(frame.lazy()).equals(pd.DataFrame({"size": [1.5, np.nan], "shop": ["east", "west"]}))
    data = kf.Dataset("shops", frame, frame["shop"], frame, frame["shop"]).draw(classes=["west"])
    assert (data.x_train["shop"].tolist(), data.y_test.tolist()) == (["west"], ["west"])
