import json

import numpy as np
import pytest

import ketformer as kf
from ketformer.data.words import WordTokenizer, fit_words, words_of
from ketformer.studies.features import Features

TEXTS, LABELS = ["good film", "bad film", "so good", "so bad"] * 8, ["good", "bad"] * 16


def test_words_ignore_case_punctuation_and_the_kind_of_apostrophe():
    assert words_of("Don\u2019t GO, don't-go! 'Caf\u00e9' cafe\u0301 4x4") == ["don't", "go"] * 2 + ["café"] * 2 + [
        "4x4"
    ]
    assert words_of("हिन्दी भाषा") == ["हिन्दी", "भाषा"]


def test_text_without_spaces_is_split():
    assert words_of("iPhone很好。すごい👍 อร่อย") == ["iphone", "很", "好", "すご", "ごい", "👍", "อร", "ร่", "่อ", "อย"]
    genes = ["".join(np.random.default_rng(seed).choice(list("ACGT"), 30)) for seed in range(40)]
    assert set(map(len, fit_words(genes, None, 4).vocabulary)) == {3}


def test_a_stored_vocabulary_splits_as_it_did_in_training():
    restored = WordTokenizer.restore(json.loads(json.dumps(fit_words(["很好", "好"], None, 4).describe())))
    assert restored.transform(["很好"]).tolist() == [[3, 2]]
    of_format_2 = WordTokenizer.restore({"vocabulary": ["很好", "好"], "token_shape": [2, 4]})
    assert of_format_2.transform(["很好"]).tolist() == [[2, 0]]


def test_rows_number_the_commonest_words_first_and_are_padded():
    tokenizer = fit_words(["b a b", "c b a"], None, 4)
    assert (tokenizer.vocabulary, tokenizer.token_shape) == (("b", "a", "c"), (3, 4))
    assert tokenizer.transform(["a new", "", "c c c b"]).tolist() == [[3, 1, 0], [1, 0, 0], [4, 4, 4]]
    rows, owners = tokenizer.windows(["c c c b", "a"])
    assert (rows.tolist(), owners.tolist()) == ([[4, 4, 4], [2, 0, 0], [3, 0, 0]], [0, 0, 1])


def test_the_end_of_a_long_text_counts():
    model, long = (
        kf.QSANNClassifier(epochs=150, random_state=0).fit(TEXTS, LABELS),
        ["film so film good", "so film so bad"],
    )
    assert model.predict([*long, "good"]).tolist() == ["good", "bad", "good"]
    counts = Features(model).fit(np.array(TEXTS, object), LABELS).transform(long)
    assert dict(zip(model.tokenizer_.vocabulary, counts.toarray()[1], strict=True)) == {
        "bad": 1,
        "film": 1,
        "good": 0,
        "so": 2,
    }


@pytest.mark.parametrize(
    ("texts", "message"), [(["fine", None], "entry 1 is None"), (["...", ""], "no words"), (["one"], "inconsistent")]
)
def test_bad_texts_are_refused(texts, message):
    with pytest.raises(ValueError, match=message):
        kf.QSANNClassifier().fit(texts, [0, 1])


@pytest.mark.real_data
@pytest.mark.parametrize("name", ["yelp", "imdb", "amazon"])
def test_no_review_is_lost_to_a_quote_or_a_line_break(name):
    data = kf.load_dataset(name)
    assert (np.bincount(data.y_train).tolist(), np.bincount(data.y_test).tolist()) == ([400, 400], [100, 100])
    assert not set(data.x_train) & set(data.x_test)
    assert all(file.is_official() for file in data.files)
