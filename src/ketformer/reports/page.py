"""The report as one HTML file, with no script and nothing to fetch."""

import base64
import json
from typing import Any

import jinja2
import numpy as np

from ketformer.reports.curves import curves_svg
from ketformer.reports.figures import mean_and_deviation, percent, scored_on
from ketformer.reports.summary import Summary
from ketformer.studies import Results

_MOST_CLASSES_DRAWN = 30


def _card(results: Results, task: str, label: str) -> dict[str, Any]:
    runs, classes = results.runs(task, label), results.data[task].classes
    card: dict[str, Any] = dict.fromkeys(("curves", "confusion", "attention")) | {
        "label": label,
        "score": mean_and_deviation(percent(results, task, label)),
        "settings": runs[0].settings | runs[0].noise,
        "tuned": {run.seed: run.tuned for run in runs if results.study.tune},
    }
    if runs[0].curves:
        card["curves"] = base64.b64encode(curves_svg(runs, scored_on(results))).decode()
    if len(classes) <= _MOST_CLASSES_DRAWN:
        counts = results.confusion(task, label)
        card["confusion"] = np.dstack([counts, counts / np.maximum(counts.sum(1, keepdims=True), 1)]).tolist()
        if runs[0].attention is not None:
            maps = np.array(runs[0].attention)
            card["attention"], card["strongest"] = (maps / (maps.max() or 1)).tolist(), maps.max()
    return card


def render_page(results: Results, summary: Summary) -> str:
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
        scored_on=scored_on(results),
        files={data.dataset: data.files for data in results.data.values() if data.files},
        versions=list({str(record.versions): record.versions for record in results.records}.values()),
        description=json.dumps(results.study.describe(), indent=1, ensure_ascii=False),
    )
