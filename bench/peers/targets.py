"""What Trefoil is meant to reach, on one host and behind one slow link."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from catalogue import CALIBRATED, EMBEDDING, TENFOLD
from link import Link
from results import Results, figures_of

RELEASE = "30c2fa8"
SLOW_LINK = Link(1000, 20)

# How many times as fast as a rival, by link and rival: in most cases, and in the others.
ON_ONE_HOST = {"products": 4, "relu": 4, "softmax": 4}
BEHIND_THE_LINK = dict.fromkeys(("resnet18", *CALIBRATED), 5)
SPEEDS: dict[tuple[Link | None, str], tuple[float | None, Mapping[str, float]]] = {
    (None, "SPU"): (10, ON_ONE_HOST),
    (None, "MP-SPDZ"): (
        10,
        ON_ONE_HOST
        | {"lenet": 15, "resnet18": 15, "resnet18-calibrated": 15, "bert-base-calibrated": 25},
    ),
    (None, RELEASE): (None, {"products": 1.5, "relu": 1.5}),
    (SLOW_LINK, "SPU"): (1, BEHIND_THE_LINK),
    (SLOW_LINK, "MP-SPDZ"): (1, BEHIND_THE_LINK),
    (SLOW_LINK, RELEASE): (None, {"bert-base-calibrated": 2}),
}
ROUNDS = {"softmax": 30, "resnet18-calibrated": 110, "bert-base": 900, "bert-base-calibrated": 700}
# The most that one case's time may be over another's, by link.
PROPORTIONS: dict[Link | None, list[tuple[str, str, float]]] = {
    None: [
        (EMBEDDING, "bert-base", 0.1),
        *((large, small, 11) for large, small in TENFOLD.items()),
    ],
    SLOW_LINK: [("twenty-batches", "one-batch", 4)],
}
HALF_THE_MEMORY = ("products", "relu")
PREDICTION_ERROR = 0.2


@dataclass(frozen=True)
class Bound:
    what: str
    measured: float
    most: float


def least_ratio(link: Link | None, case: str, rival: str) -> float | None:
    usual, others = SPEEDS.get((link, rival), (None, {}))
    return others.get(case, usual)


def bounds(link: Link | None, results: Results) -> Iterator[Bound]:
    """The targets other than ratios of speed, as far as their cases have figures."""
    for case, most in ROUNDS.items():
        if own := figures_of(results, case):
            yield Bound(f"{case}: rounds", own.rounds, most)
    for case, other, times in PROPORTIONS.get(link, []):
        if (a := figures_of(results, case)) and (b := figures_of(results, other)):
            yield Bound(f"{case}: time over {other}'s", a.seconds / b.seconds, times)
    for case in () if link else HALF_THE_MEMORY:
        new, old = figures_of(results, case), figures_of(results, case, RELEASE)
        if new and old and new.peak_memory and old.peak_memory:
            yield Bound(f"{case}: memory over {RELEASE}'s", new.peak_memory / old.peak_memory, 0.5)
    for case in results:
        if (own := figures_of(results, case)) and own.predicted_seconds:
            error = abs(own.predicted_seconds / own.seconds - 1)
            yield Bound(f"{case}: relative error of the prediction", error, PREDICTION_ERROR)
