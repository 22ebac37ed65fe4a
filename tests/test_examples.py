import runpy
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.mark.optimised
def test_the_transformer_learns_to_sort_unseen_sequences():
    assert runpy.run_path(str(EXAMPLES / "sort_sequences.py"))["main"]() >= 0.99


def test_both_layers_learn_the_digits_behind_a_pytorch_convolution():
    pytest.importorskip("torch")
    assert min(runpy.run_path(str(EXAMPLES / "pytorch_convolution.py"))["main"]().values()) >= 0.9
