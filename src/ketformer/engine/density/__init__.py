"""Mixed states, with depolarising noise after every gate."""

from ketformer.engine.density.simulate import noisy_chances

__all__ = ["noisy_chances"]
