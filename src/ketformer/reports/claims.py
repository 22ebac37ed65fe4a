"""A paper's tables with our results beside its claims, and what follows from them."""

from collections import Counter
from collections.abc import Iterable
from itertools import product
from statistics import fmean

from ketformer.reports.comparison import SIGNED, differences, verdict
from ketformer.reports.figures import mean, mean_and_deviation, number, percent, scored_on, seeds
from ketformer.reports.table import MISSING, Table
from ketformer.studies import Results
from ketformer.studies.papers import eqsam, pgket
from ketformer.studies.study import Model

_BEST = "best_epoch_test_accuracy"
_NEAR = 1.0  # points of accuracy


def _baselines(results: Results, label: str) -> dict[str, str]:
    """The labels of the baselines on this model's features, by their names."""
    features = next(entrant.features for entrant in results.entrants if entrant.label == label)
    return {each.name: each.label for each in results.entrants if each.is_baseline and each.features == features}


def _svm(results: Results, label: str) -> str:
    return _baselines(results, label)["svm"]


def _present(results: Results, models: Iterable[Model]) -> list[str]:
    """A stored study may lack some of a paper's models."""
    return [model.label for model in models if any(model.label == entrant.label for entrant in results.entrants)]


def _tally(verdicts: Iterable[str]) -> str:
    found = Counter(verdicts)
    return f"better in {found['better']} of {found.total()} cells, worse in {found['worse']} and unclear in the rest"


def _against(results: Results, subject: str, one: str, other: str) -> str:
    verdicts = (verdict(differences(results, task, one, other)) for task in results.data)
    return f"Against {other}, {subject} {_tally(verdicts)}."


def _eqsam_table(results: Results, title: str, claims: dict[tuple[str, str], eqsam.Claim]) -> Table:
    split = scored_on(results)
    table = Table(
        title,
        f"Accuracy in per cent, mean ± standard deviation over {seeds(results)}. Our result is the last epoch. The "
        f"best epoch is chosen by {split} data, and is here only because the claims look chosen that way; the gap "
        "is the best epoch minus the claim. The SVM has the same features.",
        ["Task", "Model", "Claim", "Last epoch", "Best epoch", "Gap", "SVM", "Train: claim", "Train: ours"],
        n_names=2,
    )
    for cell, claim in claims.items():
        if cell[0] in results.data:
            best = percent(results, *cell, _BEST)
            row = [
                f"{claim.test:.2f} ± {claim.test_deviation:.2f}",
                mean_and_deviation(percent(results, *cell)),
                mean_and_deviation(best),
                mean((score - claim.test for score in best), SIGNED),
                mean(percent(results, cell[0], _svm(results, cell[1]))),
                f"{claim.train:.2f}",
                mean(percent(results, *cell, "train_accuracy")),
            ]
            table.rows.append([*cell, *row])
    return table


def _eqsam_rivals(results: Results, rivals: list[str]) -> Table:
    table = Table(
        "Table 3: other quantum models",
        f"{scored_on(results).capitalize()} accuracy in per cent at the last epoch, mean ± standard deviation over "
        f"{seeds(results)}. All have the same splits and training, and each its own kind of features, which its SVM "
        "shares. The claims are for two classes only, and come from several papers with different protocols.",
        ["Task", "Model", "Claim", "Ours", "SVM", f"Against {eqsam.label(3)}"],
        n_names=2,
    )
    for task, label in product(results.data, [eqsam.label(3), *rivals] if rivals else []):
        against = verdict(differences(results, task, label, eqsam.label(3))) if label in rivals else MISSING
        ours, svm = percent(results, task, label), percent(results, task, _svm(results, label))
        claim = number(eqsam.TABLE_3_CLAIMS.get((task, label)))
        table.rows.append([task, label, claim, mean_and_deviation(ours), mean(svm), against])
    return table


def eqsam_report(results: Results) -> tuple[list[Table], list[str]]:
    rivals = _present(results, eqsam.RIVALS)
    tables = [
        _eqsam_table(results, "Table 2: memories against pairwise attention", eqsam.TABLE_2_CLAIMS),
        _eqsam_rivals(results, rivals),
        _eqsam_table(results, f"Table 4: depolarising noise, p = {eqsam.DEPOLARIZING}", eqsam.TABLE_4_CLAIMS),
    ]
    if len(results.records) < results.n_planned:
        return tables, []
    from_chance = max(
        abs(score - 100 / len(data.classes))
        for task, data in results.data.items()
        for score in percent(results, task, eqsam.label(1))
    )
    claims = {
        cell: claim.test
        for cell, claim in (eqsam.TABLE_2_CLAIMS | eqsam.TABLE_4_CLAIMS).items()
        if cell[0] in results.data and cell[1] != eqsam.label(1)
    }
    best = [fmean(percent(results, *cell, _BEST)) - claim for cell, claim in claims.items()]
    last = [fmean(percent(results, *cell)) - claim for cell, claim in claims.items()]
    noiseless = [(task, label) for task, label in claims if (task, label) in eqsam.TABLE_2_CLAIMS]
    under_noise = [
        fmean(differences(results, task, eqsam.label(count, noisy=True), eqsam.label(count)))
        for task in results.data
        for count in (2, 3, 4)
    ]
    against_pairwise = (verdict(differences(results, task, eqsam.label(4), eqsam.PAIRWISE)) for task in results.data)
    against_svm = (verdict(differences(results, *cell, _svm(results, cell[1]))) for cell in noiseless)
    return tables, [
        f"With one memory, every run is within {from_chance:.2f} points of chance.",
        f"In the other {len(claims)} cells, the best epoch is on average {fmean(map(abs, best)):.2f} points from the "
        f"claim (signed: {fmean(best):+.2f}), and {sum(abs(gap) > _NEAR for gap in best)} of them are more than "
        f"{_NEAR:g} point off. The last epoch is on average {fmean(map(abs, last)):.2f} points from it "
        f"(signed: {fmean(last):+.2f}).",
        f"Table 2's models, but for those with one memory, average "
        f"{fmean(fmean(percent(results, *cell)) for cell in noiseless):.2f} % at the last epoch. Against the SVM they "
        f"are {_tally(against_svm)}, by paired 95 % intervals.",
        f"Against pairwise attention, four memories are {_tally(against_pairwise)}.",
        f"The noise changes last-epoch accuracy by {min(under_noise):+.2f} to {max(under_noise):+.2f} points.",
        *(_against(results, "three memories are", eqsam.label(3), rival) for rival in rivals),
    ]


def _pgket_accuracy(results: Results, title: str, claims: dict[str, pgket.Claim]) -> Table:
    table = Table(
        title,
        f"{scored_on(results).capitalize()} accuracy in per cent at the last epoch, mean ± standard deviation over "
        f"{seeds(results)}. The classical baselines have PGKET's features.",
        ["Task", "Claim", pgket.EXACT, pgket.WITH_SHOTS, *_baselines(results, pgket.EXACT).values()],
        n_names=1,
    )
    for task, claim in claims.items():
        if task in results.data:
            ours = (mean_and_deviation(percent(results, task, label), ".1f") for label in table.header[2:])
            table.rows.append([task, f"{100 * claim.accuracy:.1f}", *ours])
    return table


def _pgket_rivals(results: Results, rivals: list[str]) -> Table:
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


def _pgket_training(results: Results, claims: dict[str, pgket.Claim]) -> Table:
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


def pgket_report(results: Results) -> tuple[list[Table], list[str]]:
    everything = pgket.TABLE_III_CLAIMS | pgket.TABLE_IV_CLAIMS | pgket.TABLE_V_CLAIMS
    claims = {task: claim for task, claim in everything.items() if task in results.data}
    rivals = _present(results, pgket.RIVALS)
    tables = [
        _pgket_accuracy(results, "Table III: MedMNIST", pgket.TABLE_III_CLAIMS),
        _pgket_accuracy(results, "Table IV: CIFAR-10", pgket.TABLE_IV_CLAIMS),
        _pgket_accuracy(results, f"Table V: MedMNIST with pixel noise of {pgket.PIXEL_NOISE}", pgket.TABLE_V_CLAIMS),
        _pgket_rivals(results, rivals),
        _pgket_training(results, claims),
    ]
    if len(results.records) < results.n_planned:
        return tables, []

    def gaps(label: str) -> list[float]:
        return [fmean(percent(results, task, label)) - 100 * claim.accuracy for task, claim in claims.items()]

    def against(one: str, other: str) -> str:
        return _tally(verdict(differences(results, task, one, other)) for task in claims)

    ours, n_cells = gaps(pgket.EXACT), len(claims)
    classical = list(map(max, zip(*map(gaps, _baselines(results, pgket.EXACT).values()), strict=True)))
    train = fmean(fmean(percent(results, task, pgket.EXACT, "train_accuracy")) for task in claims)
    return tables, [
        f"With exact scores, PGKET comes within {_NEAR:g} point of the claim, or above it, in "
        f"{sum(gap >= -_NEAR for gap in ours)} of {n_cells} cells. Its gaps are {min(ours):+.1f} to {max(ours):+.1f} "
        f"points, and its training accuracy averages {train:.1f} %.",
        f"A classical baseline comes that near in {sum(gap >= -_NEAR for gap in classical)} of {n_cells} cells.",
        f"Against the SVM, PGKET is {against(pgket.EXACT, _svm(results, pgket.EXACT))}, by paired 95 % intervals.",
        f"Against exact scores, 16 shots are {against(pgket.WITH_SHOTS, pgket.EXACT)}.",
        *(_against(results, "PGKET is", pgket.EXACT, rival) for rival in rivals),
    ]


PAPER_REPORTS = {"eqsam": eqsam_report, "pgket": pgket_report}
