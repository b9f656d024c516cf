"""Fits models to owners' raw files on shares, and compares them with statsmodels and XGBoost.

It prints Markdown tables, and fails if a figure misses its target. A term is left out of the
comparison only if the table itself gives it no single finite estimate: see `separates` and
`are_collinear` in reference.py. Such terms are listed, and the summary must flag just those.
A row is not scored if onnxruntime puts its mean beyond the range of shares, and is listed too.
"""

import argparse
import itertools
import sys
import tempfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
import reference
from owners import Failed, Owners, load
from sklearn.metrics import roc_auc_score

COEFFICIENTS = 0.01  # in standard errors
STANDARD_ERRORS = 0.01  # relative
PROBABILITIES = 1e-4
MEANS = 1e-3  # relative to the row's own or, if that is larger, to the average
AUC = 0.005
ROUNDS = 2000
LARGEST_MEAN = 2**24  # `infer` gives no result if a row is beyond its range

JOINS = ("rows", "columns")
REGRESSIONS = (  # the method, the table and the target
    ("linear", "diamonds", "price"),
    ("linear", "credit_data", "Price"),
    ("logistic", "credit_data", "Status"),
    ("logistic", "Default", "default"),
    ("logistic", "wa_churn", "churn"),
    ("poisson", "NMES1988", "visits"),
    ("poisson", "credit_data", "Seniority"),
    ("gamma", "diamonds", "price"),
    ("gamma", "credit_data", "Amount"),
    ("tweedie", "NMES1988", "visits"),
    ("tweedie", "credit_data", "Seniority"),
)
CLASSIFICATIONS = (("credit_data", "Status"), ("Default", "default"), ("wa_churn", "churn"))
TREES = {
    "trees": 60,
    "depth": 4,
    "bins": 32,
    "learning-rate": 0.1,
    "lambda": 1,
    "min-child-weight": 1,
}


@dataclass
class Verdict:
    misses: list[str] = field(default_factory=list)

    def cell(self, figures: Iterable[float], target: float, what: str, form: str = ".1e") -> str:
        """The largest of the figures, for a table. One that is no number misses the target."""
        largest = np.max(list(figures))
        if abs(largest) <= target:
            return format(largest, form)
        self.misses.append(f"{what} is {largest:.3g}, and the target is {target:g}")
        return f"**{largest:{form}}**"


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_heading(*cells: str) -> None:
    print()
    print_row(*cells)
    print_row(*["---"] * len(cells))


def with_weights_and_offsets(
    table: pd.DataFrame, method: str, target: str
) -> tuple[pd.DataFrame, list[str], pd.Series]:
    """The table with two drawn columns after its target, their options, and the offsets."""
    random = np.random.default_rng(0)
    table = table.drop(columns=target).assign(**{target: table[target]})
    table["weight"] = random.uniform(0.1, 5, len(table)).round(3)
    if method in ("poisson", "tweedie"):
        table["offset"] = random.uniform(0.25, 2, len(table)).round(3)
        return table, ["--sample-weight", "weight", "--exposure", "offset"], np.log(table["offset"])
    unit = table[target].std() if method == "linear" else 1
    table["offset"] = random.normal(0, 0.3 * unit, len(table)).round(3)
    return table, ["--sample-weight", "weight", "--offset", "offset"], table["offset"]


def compare_regression(
    owners: Owners, verdict: Verdict, method: str, name: str, target: str
) -> str:
    """Prints the worst of four fits: by rows and by columns, with and without weights and offsets.
    Returns lines about what is left out."""
    what, plain = f"{method} on {name}", load(name)
    weighted, more_options, offsets = with_weights_and_offsets(plain, method, target)
    estimates, errors, predictions = [], [], []
    out_of_range: set[int] = set()
    for table, options, extras in (
        (plain, [], (None, None)),
        (weighted, more_options, (weighted["weight"], offsets)),
    ):
        right = reference.regression(method, plain.drop(columns=target), plain[target], *extras)
        kept = ~(right.separating | right.collinear)
        for join in JOINS:
            summary = owners.fit(table, join, [method, "--target", target, *options])
            got = pd.DataFrame(summary["coefficients"]).set_index("name")
            flagged = {term["name"] for term in summary["coefficients"] if "flag" in term}
            if set(got.index) != set(kept.index) or flagged != set(kept.index[~kept]):
                verdict.misses.append(f"{what} has the wrong terms, or flags the wrong ones")
            got = got.reindex(kept.index)[["estimate", "standard_error"]].astype(float)
            estimates += list(
                ((got.estimate - right.estimates) / right.standard_errors)[kept].abs()
            )
            errors += list((got.standard_error / right.standard_errors - 1)[kept].abs())
            theirs = owners.infer_in_onnxruntime(table)
            in_range = abs(theirs) < LARGEST_MEAN
            out_of_range |= set(table.index[~in_range])
            theirs, ours = theirs[in_range], owners.infer(table[in_range], join)
            unit = 1 if method == "logistic" else np.maximum(abs(theirs), abs(theirs).mean())
            predictions.append(np.max(abs(ours - theirs) / unit))
    print_row(
        method,
        f"{name}, `{target}`",
        f"{len(plain):,}",
        f"{kept.sum()} of {len(kept)}",
        verdict.cell(estimates, COEFFICIENTS, f"{what}: a coefficient's error"),
        verdict.cell(errors, STANDARD_ERRORS, f"{what}: a standard error's error"),
        verdict.cell(
            predictions,
            PROBABILITIES if method == "logistic" else MEANS,
            f"{what}: a prediction's error",
        ),
    )
    left_out = {
        "separating terms": list(kept.index[right.separating]),
        "collinear terms": list(kept.index[right.collinear]),
        "rows whose mean is beyond 2^24": [str(row + 1) for row in sorted(out_of_range)],
    }
    return "".join(
        f"- {what}, {why}: {', '.join(left_out[why])}\n" for why in left_out if left_out[why]
    )


def compare_regressions(owners: Owners, verdict: Verdict) -> None:
    print_heading(
        "method",
        "table and target",
        "rows",
        "terms compared",
        "coefficients, in standard errors",
        "standard errors, relative",
        "`infer` beside onnxruntime",
    )
    left_out = ""
    for case in REGRESSIONS:
        try:
            left_out += compare_regression(owners, verdict, *case)
        except Failed as failure:
            verdict.misses.append(f"{case[0]} on {case[1]}: {failure}")
    print(f"\nLeft out:\n\n{left_out}", end="")


def compare_trees(owners: Owners, verdict: Verdict, splits: int) -> None:
    """Each split tests on a random third of the rows. The two joins take turns."""
    options = [word for name, value in TREES.items() for word in (f"--{name}", str(value))]
    print(f"\nBoosted trees, over {splits} splits, with `{' '.join(options)}`:")
    print_heading("table", "AUC", "XGBoost's", "difference", "`infer` beside onnxruntime")
    for name, target in CLASSIFICATIONS:
        table = load(name)
        aucs, predictions = [], []
        for seed, join in zip(range(splits), itertools.cycle(JOINS)):
            is_test = np.random.default_rng(seed).permutation(len(table)) < len(table) // 3
            owners.fit(table[~is_test], join, ["boosted", "--target", target, *options])
            ours = owners.infer(table[is_test], join)
            predictions.append(np.max(abs(ours - owners.infer_in_onnxruntime(table[is_test]))))
            y = reference.outcomes(table[target])[is_test]
            theirs = reference.boosted(table, target, is_test, TREES)
            aucs.append([roc_auc_score(y, ours), roc_auc_score(y, theirs)])
        our_auc, their_auc = np.mean(aucs, axis=0)
        print_row(
            name,
            f"{our_auc:.4f}",
            f"{their_auc:.4f}",
            verdict.cell([our_auc - their_auc], AUC, f"trees on {name}: the AUC's error", "+.4f"),
            verdict.cell(predictions, PROBABILITIES, f"trees on {name}: a prediction's error"),
        )


def count_rounds(owners: Owners, verdict: Verdict) -> None:
    """The table is drawn, with columns from 0.001 to 1,000,000 in size."""
    random = np.random.default_rng(0)
    x = random.normal(size=(100_000, 50))
    features = pd.DataFrame((x * 10.0 ** random.integers(-3, 7, 50)).astype(np.float32))
    features = features.add_prefix("x")
    y = pd.Series(x @ random.normal(0, 0.3, 50) - 1 > random.logistic(size=len(x)), dtype=int)
    right = reference.regression("logistic", features.astype(float), y, None, None)
    print_heading("logistic, 100,000 x 50", "rounds", "coefficients, in standard errors")
    for join in JOINS:
        summary = owners.fit(features.assign(y=y), join, ["logistic", "--target", "y"])
        got = pd.DataFrame(summary["coefficients"]).set_index("name").estimate
        errors = ((got - right.estimates) / right.standard_errors).abs()
        print_row(
            f"by {join}",
            verdict.cell([owners.rounds()], ROUNDS, f"the number of rounds by {join}", ","),
            verdict.cell(errors, COEFFICIENTS, f"100,000 rows by {join}: a coefficient's error"),
        )


def main() -> int:
    checks: dict[str, Callable[[Owners, Verdict], None]] = {
        "regressions": compare_regressions,
        "trees": lambda owners, verdict: compare_trees(owners, verdict, arguments.splits),
        "rounds": count_rounds,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trefoil", type=Path, required=True, help="the command")
    parser.add_argument("--only", choices=checks, help="one of the comparisons")
    parser.add_argument("--splits", type=int, default=10, help="for the trees")
    arguments = parser.parse_args()

    verdict = Verdict()
    for name in [arguments.only] if arguments.only else checks:
        with tempfile.TemporaryDirectory() as folder:
            try:
                checks[name](Owners(arguments.trefoil.resolve(), Path(folder)), verdict)
            except Failed as failure:
                verdict.misses.append(f"{name}: {failure}")
    for miss in verdict.misses:
        print(f"Missed: {miss}", file=sys.stderr)
    return 1 if verdict.misses else 0


if __name__ == "__main__":
    sys.exit(main())
