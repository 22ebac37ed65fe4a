import numpy as np
import pytest
from scipy import ndimage

import ketformer as kf
from ketformer.data.augmentation import WordDropout, shifted
from ketformer.training.batches import Batches
from ketformer.training.objective import examples


def blurred(*shape, axes=(1, 2)):
    return ndimage.gaussian_filter(np.random.default_rng(0).normal(size=shape), 2, axes=axes)


@pytest.mark.parametrize("shape", [(5, 7), (5, 7, 3)])
def test_shifts_agree_with_scipy(shape):
    offsets = np.array([[0, 0], [1, 0], [-2, 3], [0, -1], [50, -50]])
    images = np.random.default_rng(0).integers(256, size=(len(offsets), *shape), dtype=np.uint8)
    for image, offset, moved in zip(images, offsets, shifted(images, offsets), strict=True):
        np.testing.assert_array_equal(moved, ndimage.shift(image, [*offset, 0][: image.ndim], order=0, mode="nearest"))


def test_each_epoch_draws_afresh_however_steps_are_grouped_or_resumed():
    images = np.zeros((10, 9, 9))
    images[:, 4, 4] = np.arange(1, 11)

    def batches():
        return Batches(examples(images, np.arange(1, 11)), 4, 0, augment=kf.data.RandomShifts(images, 1.0))

    whole, first, resumed = batches().take(30), batches(), batches()
    start = first.take(7)
    resumed.seek(*first.position())
    np.testing.assert_array_equal(np.vstack([start.inputs[:7], resumed.take(23).inputs[:23]]), whole.inputs[:30])
    np.testing.assert_array_equal(whole.inputs.sum((2, 3)), whole.targets)
    assert len(np.unique(whole.inputs[whole.targets == 1], axis=0)) > 3


def test_shifts_change_a_fit_and_belong_to_its_checkpoint(images, tmp_path):
    def fitted(**settings):
        return kf.TransformerClassifier(epochs=2, random_state=0, **settings).fit(*images)

    assert fitted(image_shift=1, checkpoint=tmp_path / "run").history_.loss != fitted().history_.loss
    with pytest.raises(ValueError, match=r"differs in: augment\b"):
        fitted(image_shift=2, checkpoint=tmp_path / "run")


def test_only_images_are_shifted():
    with pytest.raises(ValueError, match='image_shift needs images, but the samples were read as "table"'):
        kf.PGKETClassifier(image_shift=1).resolve(np.eye(4), [0, 1, 0, 1])


@pytest.mark.parametrize(
    ("samples", "is_smooth"),
    [
        (blurred(40, 16, 16), True),
        (blurred(40, 16, 16, 3), True),
        (blurred(40, 16, 16, axes=(1,)), False),
        (blurred(40, 16, 16, 3, axes=()), False),
        (blurred(40, 8, 8), False),
    ],
)
def test_an_image_is_known_by_its_neighbouring_pixels(samples, is_smooth):
    assert kf.PGKETClassifier().resolve(samples, np.arange(40) % 2).data.is_smooth == is_smooth


def test_word_dropout_hides_its_share_of_words_and_keeps_the_padding():
    words = np.tile([5, 6, 7, 8, 0, 0], (500, 1))
    drawn = WordDropout(words, 0.3)(np.arange(500), np.random.default_rng(0))
    assert set(drawn[drawn != words]) == {1}
    assert (drawn[:, 4:] == 0).all()
    assert np.mean(drawn[:, :4] == 1) == pytest.approx(0.3, abs=0.03)
