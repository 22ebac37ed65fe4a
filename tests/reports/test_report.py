import csv
import os
import re
import shutil
import subprocess
from dataclasses import replace
from html.parser import HTMLParser

import matplotlib.image
import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from small_studies import own_data, small_study

import ketformer as kf
from ketformer.data.download import DataFile
from ketformer.reports import comparison
from ketformer.reports.summary import summarise
from ketformer.reports.table import Table
from ketformer.reports.terminal import print_summary
from ketformer.reports.verdicts import judge, planned_pairs
from ketformer.studies import Model, Results
from ketformer.studies.papers import eqsam, paper_study
from ketformer.studies.predictions import Predictions
from ketformer.studies.results import Entrant

NAMES = ["50%_a&b", "<script>", "=1+1"]
LABEL = r"[red]$\frac{"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts, self.addresses = [], [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, text):
        self.texts.append(text.strip())


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    (folder / "mine.npz").write_bytes(b"abc")
    data = replace(own_data(NAMES, name="@mine"), files=(DataFile(folder / "mine.npz", "md5:0"),))
    return kf.compare(small_study(Model("eqsam", label=LABEL), data), out=folder, jobs=1)


def read_csv(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_names_stay_text_in_the_csv_the_latex_and_the_terminal(results, capsys):
    classes = {row["true_class"] for row in read_csv(results.folder / "confusion.csv")}
    assert classes == {"50%_a&b", "<script>", "'=1+1"}
    assert {row["dataset"] for row in read_csv(results.folder / "results.csv")} == {"'@mine"}
    latex = (results.folder / "tables.tex").read_text("utf-8")
    for text in (r"50\%\_a\&b", r"\textless{}script\textgreater{}", "& =1+1 &", r"{[}red]\$\textbackslash{}frac\{"):
        assert text in latex
    assert r"\<script\>" in (results.folder / "tables.md").read_text("utf-8")
    print_summary(summarise(results))
    assert LABEL in capsys.readouterr().out
    assert Table("t", "n", ["a"], 1, [["x\x1b[2J\ny"]]).as_markdown().endswith("| x \\[2J y |\n")


def test_a_narrow_terminal_gets_every_figure_unbroken(results, capsys):
    summary = summarise(results)
    print_summary(replace(summary, cautions=[], findings=[]), width=60)
    shown = capsys.readouterr().out
    assert max(map(len, shown.splitlines())) <= 60
    assert all(cell in shown for row in summary.tables[0].rows for cell in row)


def test_the_page_stands_alone_and_records_where_its_figures_came_from(results):
    page = Page((results.folder / "report.html").read_text("utf-8"))
    assert {address[:5] for address in page.addresses} == {"data:"}
    text = " ".join(page.texts)
    sha256_of_abc = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"
    for fact in ("seeds 0, 1", f"ketformer {kf.__version__}", sha256_of_abc, "Not the official files", "Attention of"):
        assert fact in text


def test_a_file_with_the_published_checksum_is_official(results):
    assert DataFile(results.folder / "mine.npz", "md5:900150983cd24fb0d6963f7d28e17f72").is_official()


def test_chromium_draws_the_page_and_sees_names_as_text(results, tmp_path):
    if (browser := shutil.which("chromium") or shutil.which("chromium-browser")) is None:
        pytest.skip("needs Chromium on the PATH")
    command = [
        *(browser, "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
        *("--disable-background-networking", "--disable-component-update", f"--user-data-dir={tmp_path / 'profile'}"),
        *(["--no-sandbox"] if os.geteuid() == 0 else []),
        *("--window-size=1200,2000", f"--screenshot={tmp_path / 'page.png'}", "--dump-dom"),
        (results.folder / "report.html").as_uri(),
    ]
    page = Page(subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout)
    assert "script" not in page.tags
    assert {*NAMES, LABEL} <= set(page.texts)
    pixels = matplotlib.image.imread(tmp_path / "page.png")[:, :, :3] * 255
    assert (np.abs(pixels - (0x00, 0x72, 0xB2)).max(-1) < 40).sum() > 100  # the model's interval in the comparison


def test_tables_hold_the_runs_figures(results):
    ours, svm = (np.array([run.test_accuracy for run in results.runs("@mine", name)]) * 100 for name in (LABEL, "SVM"))
    assert next(comparison.score_tables(results)).rows[0][3] == f"{ours.mean():.2f} ± {ours.std(ddof=1):.2f}"
    table = comparison.differences_table(results, judge(results, planned_pairs(results)))
    assert table.rows[1][1:4] == [LABEL, "SVM", f"{(ours - svm).mean():+.2f}"]
    assert all(name in table.note for name in ("Obuchowski-Rockette", "Holm's correction for 3 comparisons"))


@pytest.mark.parametrize("metric", ["accuracy", "log_loss"])
def test_a_verdict_follows_the_metrics_direction(results, metric):
    truth = np.arange(300) % 3

    def made_up(record):
        probabilities = (np.eye(3) * 0.7 + 0.1)[truth if record.label == LABEL else np.arange(300) // 100]
        return replace(record, predictions=Predictions(truth, probabilities.argmax(1), np.arange(300), probabilities))

    data = {"@mine": replace(results.data["@mine"], metric=metric)}
    ahead, cells = (
        replace(results, data=data, records=list(map(made_up, results.records))),
        (("@mine", LABEL), ("@mine", "MLP")),
    )
    assert [each.verdict for each in judge(ahead, [cells, cells[::-1]]).values()] == ["better", "worse"]
    assert "It is better than logistic regression; SVM; MLP." in summarise(ahead).findings[1]


def test_the_predictions_give_the_metrics_by_scikit_learn(results):
    table, record = pd.read_csv(results.folder / "predictions.csv"), results.records[1]
    own = table[(table.label == LABEL) & (table.seed == 1)]
    names = sorted(NAMES)
    truth, predicted = ([names.index(name.lstrip("'")) for name in own[column]] for column in ("true", "predicted"))
    probabilities = own[[f"probability_{name}" for name in names]].to_numpy()
    assert (len(table), own["sample"].tolist()) == (30 * results.n_planned, list(range(30)))
    assert record.test_balanced_accuracy == pytest.approx(metrics.balanced_accuracy_score(truth, predicted))
    assert record.test_macro_f1 == pytest.approx(metrics.f1_score(truth, predicted, average="macro"))
    assert record.test_auc == pytest.approx(metrics.roc_auc_score(truth, probabilities, multi_class="ovr"))


def test_figures_are_written_twice_with_labelled_axes_and_names_as_text(results):
    folder = results.folder / "figures"
    words = {
        "comparison": "test accuracy (%)",
        "roc": "false positive rate",
        "calibration": "observed",
        "confusion": "&lt;script&gt;",
    }
    for name, text in words.items():
        assert (folder / f"{name}.pdf").read_bytes().startswith(b"%PDF")
        assert all(each in (folder / f"{name}.svg").read_text("utf-8") for each in (text, LABEL))


def test_the_tables_and_figures_compile_with_latex(results, tmp_path):
    if not shutil.which("pdflatex"):
        pytest.skip("needs pdflatex on the PATH")
    preamble = r"\documentclass{article}\usepackage{booktabs,graphicx}"
    (main := tmp_path / "main.tex").write_text(
        preamble + r"\begin{document}\input{tables}\input{figures/figures}\end{document}"
    )
    command = ["pdflatex", "-halt-on-error", "-no-shell-escape", "-output-directory", tmp_path, main]
    log = subprocess.run(command, cwd=results.folder, capture_output=True, check=True, timeout=120).stdout
    assert b"confusion.pdf" in log.replace(b"\n", b"")


def test_latex_continues_a_table_that_is_too_wide_or_too_long():
    rows = [[f"task {row // 10}", f"row {row}", *[f"{row}.{column:020}" for column in range(6)]] for row in range(60)]
    latex = Table("Big", "Note.", ["Task", "Model", *"abcdef"], 2, rows).as_latex()
    assert latex.count(r"\begin{table}") == latex.count("continued") + 1 == 4
    assert all(latex.count(f" {cell} ") == 1 for row in rows for cell in row[2:])


def test_convergence_is_the_first_epoch_within_95_per_cent_of_the_peak(results):
    record = replace(results.records[0], curves={"test_accuracy": [0.5, 0.75, 0.77, 0.8, 0.6]})
    assert (record.convergence_epoch, record.best_epoch_test_accuracy) == (3, 0.8)


def test_findings_measure_the_distance_from_the_claims(results):
    """Made-up runs, whose best epoch is 2 points under each claim, and whose last is 3 under."""
    study, task = paper_study("eqsam", seeds=1, data="mnist"), results.data["@mine"]
    claims = eqsam.TABLE_2_CLAIMS | eqsam.TABLE_4_CLAIMS
    entrants = [Entrant(model.label, model.name, "") for model in study.models]
    entrants.append(Entrant("SVM, features of EQSAM 1S", "svm", "", is_baseline=True))

    def made_up(*cell):
        claim = claims[cell].test / 100 if cell in claims else 1
        scores = {"scores": {"test_accuracy": claim - 0.03}, "curves": {"test_accuracy": [claim - 0.02, claim - 0.03]}}
        return replace(results.records[0], task=cell[0], label=cell[1], **scores)

    data = {each.label: task for each in study.tasks}
    records = [made_up(label, entrant.label) for label in data for entrant in entrants]
    summary = summarise(Results(results.folder, study, data, entrants, records))
    assert re.search(r"14 cells.* 2\.00 points .*-2\.00.* 14 of them .* 3\.00 points", summary.findings[1])
    assert summary.tables[0].rows[1][:6] == ["MNIST, 2 classes", "EQSAM 2S", "99.84 ± 0.19", "96.84", "97.84", "-2.00"]
    assert summary.tables[1].rows[1] == ["MNIST, 2 classes", "QCNN", "98.90", "97.00", "97.00", "unclear"]
    assert "not the paper's full protocol" in summary.cautions[0]

    own = [entrant for entrant in entrants if entrant.name in ("eqsam", "pairwise", "svm")]  # as format 1 first had it
    stored = Results(results.folder, study, data, own, [run for run in records if run.label in {e.label for e in own}])
    assert [table.title[:7] for table in summarise(stored).tables[:2]] == ["Table 2", "Table 4"]
