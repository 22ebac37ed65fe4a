"""Photonic questions under shots and noise."""

from ketformer.backends.randomised import Randomised, check_rate, rate_field


class NoisyOptics(Randomised):
    photon_loss: float | None = rate_field()
    dark_counts: float | None = rate_field()
    phase_error: float | None = rate_field()

    def __check_init__(self) -> None:
        check_rate("photon_loss", self.photon_loss)
