"""Mixed states: noisy circuits as channels on a density matrix's Pauli coefficients.

`channels` describes a noisy circuit, `tables` fuses it into steps, and `simulate` runs them on `xla`, or in
`stages` on the `kernel`.
"""

from ketformer.engine.density.simulate import noisy_overlaps, noisy_probabilities, outcome_probabilities

__all__ = ["noisy_overlaps", "noisy_probabilities", "outcome_probabilities"]
