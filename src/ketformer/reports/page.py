"""The report as one HTML file, with no script and nothing to fetch."""

import base64
import json
from typing import Any

import jinja2
import numpy as np

from ketformer.data.targets import CLASSIFICATION
from ketformer.reports.cells import estimated, scored_on, value_and_interval, with_unit
from ketformer.reports.figures import Picture
from ketformer.reports.figures.predictions import MOST_CLASSES_DRAWN
from ketformer.reports.figures.training import curves_svg
from ketformer.reports.summary import Summary
from ketformer.studies import Results


def _as_address(svg: bytes) -> str:
    return f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}"


def _card(results: Results, task: str, label: str) -> dict[str, Any]:
    runs, data = results.runs(task, label), results.data[task]
    card: dict[str, Any] = dict.fromkeys(("curves", "confusion", "attention")) | {
        "label": label,
        "score": f"{with_unit(data.metric)}: {value_and_interval(estimated(results, task, label), data.metric)}",
        "settings": runs[0].settings | runs[0].noise | runs[0].matched,
        "tuned": {
            f"Seed {run.seed}" + f", fold {run.fold}" * (data.n_folds > 1): run.tuned
            for run in runs
            if results.study.tune
        },
    }
    if runs[0].curves:
        card["curves"] = _as_address(curves_svg(runs, scored_on(results)))
    if data.task == CLASSIFICATION and len(data.classes) <= MOST_CLASSES_DRAWN:
        counts = results.confusion(task, label)
        card["confusion"] = np.dstack([counts, counts / np.maximum(counts.sum(1, keepdims=True), 1)]).tolist()
        if runs[0].attention is not None:
            maps = np.array(runs[0].attention)
            card["attention"], card["strongest"] = (maps / (maps.max() or 1)).tolist(), maps.max()
    return card


def render_page(results: Results, summary: Summary, pictures: list[Picture]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("ketformer.reports", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    cards = {
        task: [_card(results, task, entrant.label) for entrant in results.entrants if results.runs(task, entrant.label)]
        for task in results.data
    }
    return environment.get_template("page.html").render(
        summary=summary,
        results=results,
        cards=cards,
        figures=[(picture, _as_address(picture.svg)) for picture in pictures],
        scored_on=scored_on(results),
        files={data.dataset: data.files for data in results.data.values() if data.files},
        versions=list({str(record.versions): record.versions for record in results.records}.values()),
        description=json.dumps(results.study.describe(), indent=1, ensure_ascii=False),
    )
