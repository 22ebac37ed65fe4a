"""PGKET's Tables III to V."""

from itertools import chain
from statistics import fmean

from ketformer.reports.cells import interval_method, mean, mean_and_deviation, percent, scored_on, seeds
from ketformer.reports.claims.lookup import NEAR, PaperReport, baselines_of, on_every_task, present, svm_of
from ketformer.reports.findings import tally
from ketformer.reports.table import Table
from ketformer.reports.verdicts import judge, verdict_method
from ketformer.studies import Results
from ketformer.studies.papers import pgket


def _accuracy_table(results: Results, title: str, claims: dict[str, pgket.Claim]) -> Table:
    table = Table(
        title,
        f"{scored_on(results).capitalize()} accuracy in per cent at the last epoch, mean ± standard deviation over "
        f"{seeds(results)}. The classical baselines have PGKET's features.",
        ["Task", "Claim", pgket.EXACT, pgket.WITH_SHOTS, *baselines_of(results, pgket.EXACT).values()],
        n_names=1,
    )
    for task, claim in claims.items():
        if task in results.data:
            ours = (mean_and_deviation(percent(results, task, label), ".1f") for label in table.header[2:])
            table.rows.append([task, f"{100 * claim.accuracy:.1f}", *ours])
    return table


def _rivals_table(results: Results, rivals: list[str]) -> Table:
    table = Table(
        "Tables III to V: HQViT and Quixer",
        f"{scored_on(results).capitalize()} accuracy in per cent at the last epoch, mean ± standard deviation over "
        f"{seeds(results)}, with PGKET's splits, features and training.",
        ["Task", pgket.EXACT, *(f"{rival}: {whose}" for rival in rivals for whose in ("claim", "ours"))],
        n_names=1,
    )
    for task in results.data if rivals else []:
        row = [task, mean_and_deviation(percent(results, task, pgket.EXACT), ".1f")]
        for rival, claim in zip(rivals, pgket.RIVAL_CLAIMS[task], strict=True):
            row += [f"{100 * claim:.1f}", mean_and_deviation(percent(results, task, rival), ".1f")]
        table.rows.append(row)
    return table


def _training_table(results: Results, claims: dict[str, pgket.Claim]) -> Table:
    split = scored_on(results)
    table = Table(
        "Tables III to V: final loss and convergence",
        f"Means over {seeds(results)}. The paper does not say which loss it gives. The convergence epoch is the first "
        f"to reach 95 % of the run's peak {split} accuracy.",
        ["Task", "Model", "Loss: claim", "Loss: train", f"Loss: {split}", "Epoch: claim", "Epoch: ours"],
        n_names=2,
    )
    for task, claim in claims.items():
        for label in (pgket.EXACT, pgket.WITH_SHOTS):
            losses = (mean(results.values(task, label, loss).values(), ".3f") for loss in ("train_loss", "test_loss"))
            epoch = mean(results.values(task, label, "convergence_epoch").values(), ".0f")
            table.rows.append([task, label, f"{claim.loss:.3f}", *losses, str(claim.convergence_epoch), epoch])
    return table


def report(results: Results) -> PaperReport:
    everything = pgket.TABLE_III_CLAIMS | pgket.TABLE_IV_CLAIMS | pgket.TABLE_V_CLAIMS
    claims = {task: claim for task, claim in everything.items() if task in results.data}
    rivals = present(results, pgket.RIVALS)
    questions = {
        "Against the SVM, PGKET is": on_every_task(results, pgket.EXACT, svm_of(results, pgket.EXACT)),
        "Against exact scores, 16 shots are": on_every_task(results, pgket.WITH_SHOTS, pgket.EXACT),
        **{f"Against {rival}, PGKET is": on_every_task(results, pgket.EXACT, rival) for rival in rivals},
    }
    comparisons = judge(results, chain(*questions.values()))
    tables = [
        _accuracy_table(results, "Table III: MedMNIST", pgket.TABLE_III_CLAIMS),
        _accuracy_table(results, "Table IV: CIFAR-10", pgket.TABLE_IV_CLAIMS),
        _accuracy_table(results, f"Table V: MedMNIST with pixel noise of {pgket.PIXEL_NOISE}", pgket.TABLE_V_CLAIMS),
        _rivals_table(results, rivals),
        _training_table(results, claims),
    ]
    if len(results.records) < results.n_planned:
        return tables, comparisons, []

    def gaps(label: str) -> list[float]:
        return [fmean(percent(results, task, label)) - 100 * claim.accuracy for task, claim in claims.items()]

    ours, n_cells = gaps(pgket.EXACT), len(claims)
    classical = list(map(max, zip(*map(gaps, baselines_of(results, pgket.EXACT).values()), strict=True)))
    train = fmean(fmean(percent(results, task, pgket.EXACT, "train_accuracy")) for task in claims)
    findings = [
        f"With exact scores, PGKET comes within {NEAR:g} point of the claim, or above it, in "
        f"{sum(gap >= -NEAR for gap in ours)} of {n_cells} cells. Its gaps are {min(ours):+.1f} to {max(ours):+.1f} "
        f"points, and its training accuracy averages {train:.1f} %.",
        f"A classical baseline comes that near in {sum(gap >= -NEAR for gap in classical)} of {n_cells} cells.",
        *(f"{subject} {tally(comparisons[pair].verdict for pair in pairs)}." for subject, pairs in questions.items()),
        f"{interval_method(results)} {verdict_method(comparisons)}",
    ]
    return tables, comparisons, findings
