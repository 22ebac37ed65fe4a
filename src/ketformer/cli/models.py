from ketformer.estimators.registry import MODELS


def models() -> None:
    """List the models, what each takes, and what it follows. Each also has a Regressor."""
    rows = [("name", "class", "takes", "follows", "idea")]
    for name, entry in MODELS.items():
        takes = "images, tables, series" + ", text" * entry.takes_text
        rows.append((name, f"{entry.stem}Classifier", takes, entry.follows, entry.summary))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
