from ketformer.estimators.registry import MODELS


def models() -> None:
    """List the models."""
    for name, entry in MODELS.items():
        print(f"{name:<10}{entry.class_name:<20}{entry.summary}")
