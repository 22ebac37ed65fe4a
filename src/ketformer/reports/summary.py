"""All that a report says in words and tables, whatever its format."""

from dataclasses import dataclass, replace

from ketformer.reports import comparison
from ketformer.reports.claims import PAPER_REPORTS
from ketformer.reports.table import Table, latex_text, markdown_text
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
    return departures


def _cautions(results: Results) -> list[str]:
    study, cautions = results.study, []
    if missing := results.n_planned - len(results.records):
        cautions.append(f"{missing} of {results.n_planned} runs failed or have not run. The same command retries them.")
    if study.paper in PAPER_REPORTS and (departures := _departures(results, study.paper)):
        cautions.append(f"This is not the paper's full protocol: it has {', '.join(departures)}.")
    if study.validation:
        cautions.append("Scores are on held-out training samples. The test split was not used.")
    if any(
        row.name == "eqsam" and row.control_of and row.label.endswith("uniform attention") for row in results.entrants
    ):
        cautions.append(
            "With uniform attention, EQSAM's output cannot depend on its input. That control sits at chance by design, "
            "and is no evidence for the quantum part."
        )
    unofficial = {data.dataset: None for data in results.data.values() if not all(f["official"] for f in data.files)}
    if unofficial:
        cautions.append(
            f"Not the official files, so perhaps a subset or a repacked copy: {', '.join(unofficial)}. "
            "Figures on the official files may differ."
        )
    if len({str(record.versions) for record in results.records}) > 1:
        cautions.append("The runs were made with different software versions or machines.")
    uncounted = {record.label: record.why_no_cost for record in results.records if record.why_no_cost}
    cautions += [f"No hardware cost for {label}: {reason}" for label, reason in uncounted.items()]
    return cautions


def summarise(results: Results) -> Summary:
    tables = [comparison.accuracy_table(results), comparison.differences_table(results), comparison.cost_table(results)]
    findings: list[str] = []
    if results.study.paper in PAPER_REPORTS:
        of_the_paper, findings = PAPER_REPORTS[results.study.paper](results)
        tables = [*of_the_paper, replace(tables[0], is_detail=True)]
    else:
        tables.append(comparison.class_table(results))
    return Summary(results.study.title, _cautions(results), findings, [table for table in tables if table.rows])
