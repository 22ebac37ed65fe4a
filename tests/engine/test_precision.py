import pytest
from long_sums import attention_error, batch_error, dense_error, density_error, qubit_error

TOLERANCE = 2e-5


@pytest.mark.parametrize("measurement", ["expectations", "overlaps", "sums of states"])
def test_large_states_keep_their_digits(measurement):
    assert qubit_error(measurement, 17) < TOLERANCE


def test_gradients_over_a_large_batch_keep_their_digits():
    assert batch_error(2**19) < TOLERANCE


def test_density_matrices_keep_their_digits():
    assert density_error(7) < TOLERANCE


@pytest.mark.parametrize("shape", [(1, 50_000), (50_000, 2), (12, 50_000), (50_000, 12), (4096, 2), (1, 7000)])
def test_long_attention_keeps_its_digits(shape):
    assert attention_error(*shape) < TOLERANCE


def test_gradients_over_many_rows_keep_their_digits():
    assert dense_error(200_000, 3) < TOLERANCE
