"""EQSAM's Tables 2 to 4."""

from itertools import chain, product
from statistics import fmean

from ketformer.reports.cells import interval_method, mean, mean_and_deviation, number, percent, scored_on, seeds
from ketformer.reports.claims.lookup import NEAR, PaperReport, on_every_task, present, svm_of
from ketformer.reports.findings import tally
from ketformer.reports.table import MISSING, Table
from ketformer.reports.verdicts import Comparison, Pair, judge, verdict_method
from ketformer.studies import Results
from ketformer.studies.papers import eqsam

_BEST = "best_epoch_test_accuracy"


def _claims_table(results: Results, title: str, claims: dict[tuple[str, str], eqsam.Claim]) -> Table:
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
                mean((score - claim.test for score in best), sign="+"),
                mean(percent(results, cell[0], svm_of(results, cell[1]))),
                f"{claim.train:.2f}",
                mean(percent(results, *cell, "train_accuracy")),
            ]
            table.rows.append([*cell, *row])
    return table


def _rivals_table(results: Results, rivals: list[str], comparisons: dict[Pair, Comparison]) -> Table:
    table = Table(
        "Table 3: other quantum models",
        f"{scored_on(results).capitalize()} accuracy in per cent at the last epoch, mean ± standard deviation over "
        f"{seeds(results)}. All have the same splits and training, and each its own kind of features, which its SVM "
        "shares. The claims are for two classes only, and come from several papers with different protocols. "
        f"{interval_method(results)} {verdict_method(comparisons)}",
        ["Task", "Model", "Claim", "Ours", "SVM", f"{eqsam.label(3)} is"],
        n_names=2,
    )
    for task, label in product(results.data, [eqsam.label(3), *rivals] if rivals else []):
        against = comparisons[(task, eqsam.label(3)), (task, label)].verdict if label in rivals else MISSING
        ours, svm = percent(results, task, label), percent(results, task, svm_of(results, label))
        claim = number(eqsam.TABLE_3_CLAIMS.get((task, label)))
        table.rows.append([task, label, claim, mean_and_deviation(ours), mean(svm), against])
    return table


def report(results: Results) -> PaperReport:
    rivals, working = present(results, eqsam.RIVALS), [*map(eqsam.label, (2, 3, 4)), eqsam.PAIRWISE]
    against_svm = [pair for label in working for pair in on_every_task(results, label, svm_of(results, label))]
    against_pairwise = on_every_task(results, eqsam.label(4), eqsam.PAIRWISE)
    against_rivals = {rival: on_every_task(results, eqsam.label(3), rival) for rival in rivals}
    comparisons = judge(results, chain(against_svm, against_pairwise, *against_rivals.values()))

    def outcome(pairs: list[Pair]) -> str:
        return tally(comparisons[pair].verdict for pair in pairs)

    tables = [
        _claims_table(results, "Table 2: memories against pairwise attention", eqsam.TABLE_2_CLAIMS),
        _rivals_table(results, rivals, comparisons),
        _claims_table(results, f"Table 4: depolarising noise, p = {eqsam.DEPOLARIZING}", eqsam.TABLE_4_CLAIMS),
    ]
    if len(results.records) < results.n_planned:
        return tables, comparisons, []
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
        fmean(percent(results, task, eqsam.label(count, noisy=True)))
        - fmean(percent(results, task, eqsam.label(count)))
        for task in results.data
        for count in (2, 3, 4)
    ]
    findings = [
        f"With one memory, every run is within {from_chance:.2f} points of chance.",
        f"In the other {len(claims)} cells, the best epoch is on average {fmean(map(abs, best)):.2f} points from the "
        f"claim (signed: {fmean(best):+.2f}), and {sum(abs(gap) > NEAR for gap in best)} of them are more than "
        f"{NEAR:g} point off. The last epoch is on average {fmean(map(abs, last)):.2f} points from it "
        f"(signed: {fmean(last):+.2f}).",
        f"Table 2's models, but for those with one memory, average "
        f"{fmean(fmean(percent(results, *cell)) for cell in noiseless):.2f} % at the last epoch. Against the SVM they "
        f"are {outcome(against_svm)}.",
        f"Against pairwise attention, four memories are {outcome(against_pairwise)}.",
        f"The noise changes last-epoch accuracy by {min(under_noise):+.2f} to {max(under_noise):+.2f} points.",
        *(f"Against {rival}, three memories are {outcome(pairs)}." for rival, pairs in against_rivals.items()),
        f"{interval_method(results)} {verdict_method(comparisons)}",
    ]
    return tables, comparisons, findings
