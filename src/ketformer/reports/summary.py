"""All that a report says in words and tables, whatever its format."""

from dataclasses import dataclass, replace

from ketformer.reports import comparison
from ketformer.reports.claims import PAPER_REPORTS
from ketformer.reports.findings import cautions, findings
from ketformer.reports.table import Table, latex_text, markdown_text
from ketformer.reports.verdicts import judge, planned_pairs
from ketformer.studies import Results
from ketformer.studies.papers import paper_study


@dataclass
class Summary:
    title: str
    cautions: list[str]  # what a reader must know before quoting a figure
    findings: list[str]
    tables: list[Table]

    def as_markdown(self) -> str:
        lines = "".join(f"- {markdown_text(line)}\n" for line in self.findings + self.cautions)
        return "\n".join([f"## {markdown_text(self.title)}\n", lines, *(table.as_markdown() for table in self.tables)])

    def as_latex(self) -> str:
        comments = [self.title, "These tables need the package booktabs.", *self.cautions]
        head = "".join(f"% {latex_text(line)}\n" for line in comments)
        return "\n".join([head, *(table.as_latex() for table in self.tables)])


def _departures(results: Results, paper: str) -> list[str]:
    study, protocol = results.study, paper_study(paper)
    departures = [f"{name}={value}" for name, value in study.settings.items() if protocol.settings.get(name) != value]
    if study.seeds != protocol.seeds:
        departures.append(f"seeds {study.seeds}")
    if len(study.tasks) != len(protocol.tasks):
        departures.append(f"{len(study.tasks)} of its {len(protocol.tasks)} tasks")
    return [f"This is not the paper's full protocol: it has {', '.join(departures)}."] if departures else []


def summarise(results: Results) -> Summary:
    notes, scores = list(cautions(results)), list(comparison.score_tables(results))
    if (paper := results.study.paper) in PAPER_REPORTS:
        notes = _departures(results, paper) + notes
        tables, comparisons, found = PAPER_REPORTS[paper](results)
        tables += (
            replace(each, is_detail=True) for each in (*scores, comparison.differences_table(results, comparisons))
        )
    else:
        comparisons = judge(results, planned_pairs(results))
        found, sweeps = findings(results, comparisons), list(comparison.sweep_tables(results))
        tables = [*scores, comparison.differences_table(results, comparisons), *comparison.metric_tables(results)]
        tables += comparison.cost_table(results), comparison.class_table(results)
        if sweeps:  # the others have rows for every value
            tables = [*sweeps, *(replace(each, is_detail=True) for each in tables)]
    return Summary(results.study.title, notes, found, [table for table in tables if table.rows])
