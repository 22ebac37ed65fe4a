"""The defaults for large sets of images, and for sequences."""

from dataclasses import asdict, replace

import pytest

import ketformer as kf
from ketformer.recipes.spec import Summary

IMAGES = Summary(kind="image", shape=(28, 28), n_samples=60_000, n_classes=10, is_smooth=True)
NEEDLE = Summary(kind="sequence", shape=(4096, 6), n_samples=2000, n_classes=4)
MODELS = [kf.EQSAMClassifier, kf.PGKETClassifier, kf.PairwiseClassifier, kf.TransformerClassifier]


def choices(model, data, **settings):
    spec = model(**settings).recipe.resolve(data)
    return spec.sizes | asdict(spec.training) | {"patch_overlap": spec.tokens.overlap, "shape": spec.tokens.shape}


@pytest.mark.parametrize("model", MODELS[:2])
def test_only_many_small_pictures_are_shifted_by_default(model):
    assert choices(model, IMAGES)["image_shift"] > 0
    for change in {"is_smooth": False}, {"n_samples": 9999}, {"shape": (224, 224)}:
        assert choices(model, replace(IMAGES, **change))["image_shift"] == 0


@pytest.mark.parametrize("model", MODELS)
def test_each_step_of_a_sequence_is_a_token(model):
    assert choices(model, NEEDLE)["shape"] == NEEDLE.shape


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("data", [IMAGES, NEEDLE])
def test_a_setting_changes_only_what_it_names(model, data):
    default = choices(model, data)
    for name in default.keys() & model().get_params().keys():
        assert choices(model, data, **{name: default[name]}) == default
    for setting in {"image_shift": 0}, {"patch_overlap": 0}, {"uniform_attention": True}, {"n_layers": 3}:
        assert choices(model, data, **setting) == default | setting


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("data", [IMAGES, NEEDLE])
def test_the_preset_has_none_of_our_additions(model, data):
    chosen = choices(model, data, preset="paper")
    ours = "dense_encoding", "pooling_sharpness", "query_map", "sinusoidal_positions", "image_shift", "patch_overlap"
    assert not any(map(chosen.get, ours))
    assert (chosen["shape"], chosen.get("decoder_sharpness", 1), chosen.get("n_decoder_heads") or 1) == ((4, 4), 1, 1)


@pytest.mark.parametrize(
    ("setting", "message"),
    [({"patch_overlap": 1}, "needs patches"), ({"token_width": 9, "dense_encoding": False}, "needs dense_encoding")],
)
def test_a_setting_that_cannot_apply_is_refused(setting, message):
    with pytest.raises(ValueError, match=message):
        choices(kf.EQSAMClassifier, NEEDLE, **setting)
