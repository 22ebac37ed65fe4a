"""The papers' experiments as studies, and what the papers claim."""

from collections.abc import Sequence
from dataclasses import replace

from ketformer.studies.entries import Settings
from ketformer.studies.papers import eqsam, pgket
from ketformer.studies.study import Study

PAPERS = {"eqsam": eqsam.study, "pgket": pgket.study}


def paper_study(
    paper: str,
    *,
    seeds: int | Sequence[int] | None = None,
    epochs: int | None = None,
    data: Sequence[str] | str | None = None,
    settings: Settings | None = None,
    validation: bool = False,
) -> Study:
    """A paper's whole protocol. The other arguments depart from it, and the report then says so.

    Args:
        data: only these of its data sets.
        seeds, settings, validation: as for `Study`. `epochs` is one of the settings.
    """
    if paper.lower() not in PAPERS:
        raise ValueError(f"Unknown paper {paper!r}. The papers are: {', '.join(PAPERS)}.")
    study = PAPERS[paper.lower()]()
    known = list(dict.fromkeys(task.data for task in study.tasks))
    wanted = [name.lower() for name in ([data] if isinstance(data, str) else data or known)]
    if unknown := [name for name in wanted if name not in known]:
        raise ValueError(f"The paper does not use {unknown[0]!r}. Its data sets are: {', '.join(known)}.")
    settings = settings or {}
    own = [model.settings for model in study.models] + [own for task in study.tasks for own in task.settings.values()]
    if fixed := [name for name in settings if name not in study.settings and any(name in each for each in own)]:
        raise ValueError(f"The paper sets {fixed[0]} for each of its cells. To vary it, use `compare`.")
    return replace(
        study,
        tasks=[task for task in study.tasks if task.data in wanted],
        seeds=study.seeds if seeds is None else seeds,
        settings=study.settings | ({} if epochs is None else {"epochs": epochs}) | settings,
        validation=validation,
    )
