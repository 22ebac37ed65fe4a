import numpy as np
import pandas as pd
import pytest

import ketformer as kf
from ketformer.data.splits import first_copies, fold_numbers, held_out

ROWS = np.random.default_rng(0).normal(size=(60, 4))
ORIGINS = np.random.default_rng(1).permutation(np.repeat(np.arange(60), 1 + np.arange(60) % 3))
CLASSES = ORIGINS % 2
KINDS = {
    "array": ROWS[ORIGINS],
    "images": ROWS[ORIGINS].reshape(-1, 2, 2),
    "frame": pd.DataFrame(ROWS[ORIGINS]).assign(town=pd.Categorical(CLASSES), gap=np.nan, tags=[[1]] * 120),
    "texts": np.array([f"Text  {row}" if at % 2 else f"text {row} " for at, row in enumerate(ORIGINS)], object),
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("classes", [CLASSES, None], ids=["stratified", "not stratified"])
def test_copies_stay_on_one_side_of_every_split(kind, classes):
    np.testing.assert_array_equal(ORIGINS[first_copies(KINDS[kind], classes)], ORIGINS)
    is_held = held_out(KINDS[kind], classes, seed=3)
    assert len(set(ORIGINS[is_held])) == 12
    assert not set(ORIGINS[is_held]) & set(ORIGINS[~is_held])
    folds = fold_numbers(KINDS[kind], classes, 5)
    assert set(folds) == set(range(5))
    for train, test in ((folds != fold, folds == fold) for fold in range(5)):
        assert not set(ORIGINS[train]) & set(ORIGINS[test])
        assert classes is None or np.bincount(classes[test]).tolist() == [12, 12]


@pytest.mark.parametrize("train_per_class", [None, 20])
def test_a_validation_draw_holds_no_copy_of_a_training_sample(train_per_class):
    whole = kf.Dataset("copies", KINDS["array"], CLASSES, ROWS[:2], [0, 1])
    split = whole.draw(train_per_class=train_per_class, validation=True)
    assert len(split.x_test) > 10
    np.testing.assert_array_equal(split.x_test, whole.x_train[split.test_rows])
    assert not set(split.x_train[:, 0]) & set(split.x_test[:, 0])


def test_common_values_are_not_copies():
    bits = np.tile([[0, 0], [0, 1], [1, 0], [1, 1]], (50, 1))
    is_held = held_out(bits, bits[:, 0] ^ bits[:, 1])
    assert is_held.sum() == 40
    assert len(np.unique(bits[~is_held], axis=0)) == 4


def test_every_class_keeps_a_training_sample():
    classes = np.array([0, 1, 1, 2, 2, 2])
    assert np.bincount(classes[~held_out(ROWS[:6], classes, share=0.9)]).tolist() == [1, 1, 1]
    with pytest.raises(ValueError, match="6 different samples cannot be split into 7 folds"):
        fold_numbers(ROWS[:6], classes, 7)
