import numpy as np
import pytest

import ketformer as kf
from ketformer.data.generated import needle, recall


def test_recall_asks_for_the_value_of_one_earlier_key():
    data = kf.load_dataset("recall")
    assert data.x_train.shape[1:] == (9, 25)
    for tokens, label in zip(data.x_test, data.y_test, strict=True):
        *pairs, (query, blank) = zip(tokens[:, :16].argmax(1), tokens[:, 16:].argmax(1), strict=True)
        assert (len(dict(pairs)), dict(pairs)[query], blank) == (8, label, 8)
    assert not {*map(bytes, data.x_train)} & {*map(bytes, data.x_test)}


def test_needle_marks_one_token_anywhere():
    samples, labels = needle(400, 16, random_state=0)
    rows, places = np.nonzero(samples[..., -1])
    assert (rows.tolist(), set(places)) == ([*range(400)], {*range(16)})
    np.testing.assert_array_equal(samples[rows, places, :4].argmax(1), labels)


@pytest.mark.parametrize("generate", [recall, needle])
def test_generated_samples_are_seeded_and_read_as_sequences(generate):
    samples, labels = generate(50, 12, random_state=0)
    np.testing.assert_array_equal(samples, generate(50, 12, random_state=0)[0])
    assert kf.PGKETClassifier().resolve(samples, labels).data.kind == "sequence"
    with pytest.raises(ValueError, match="at least 1"):
        generate(50, 0)
