"""Draws the ROC curves of docs/walkthrough.md, from the lender's files in the current folder."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

CURVES = {  # a file of scores, and its label, colour and line
    "logistic.csv": ("both, logistic", "#0072b2", "-"),
    "boosted.csv": ("both, boosted", "#d55e00", "-"),
    "bank-only.csv": ("the bank's columns, logistic", "#009e73", "--"),
    "lender-only.csv": ("the lender's columns, logistic", "#555555", "--"),
}


def roc_curve(is_bad: pd.Series, scores: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """The shares of the good and of the bad loans that are refused, as the threshold falls."""
    refused = pd.crosstab(-scores, is_bad).cumsum()
    shares = np.vstack([[0, 0], refused / refused.iloc[-1]])
    return shares[:, 0], shares[:, 1]


def main() -> None:
    is_bad = pd.read_csv("lender-recent.csv")["Status"] == "bad"
    figure, axes = plt.subplots(figsize=(5.6, 4.6), layout="constrained")
    for file, (label, colour, line) in CURVES.items():
        good, bad = roc_curve(is_bad, pd.read_csv(file)["probability of bad"])
        text = f"{label}: AUC {np.trapezoid(bad, good):.3f}"
        axes.plot(good, bad, line, color=colour, label=text)
        print(text)
    axes.plot([0, 1], [0, 1], ":", color="#bbbbbb")
    axes.set(xlim=(0, 1), ylim=(0, 1), title=f"{len(is_bad):,} recent loans")
    axes.set(xlabel="share of good loans refused", ylabel="share of bad loans refused")
    axes.legend(loc="lower right", frameon=False)
    figure.savefig("roc.png", dpi=100)


if __name__ == "__main__":
    main()
