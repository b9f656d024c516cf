"""The chart: each peer's time over Trefoil's."""

from pathlib import Path

from matplotlib.figure import Figure
from results import Results, ratio

COLOURS = ["#0072b2", "#e69f00"]


def draw(results: Results, peers: list[str], path: Path) -> None:
    figure = Figure(figsize=(7, 1.1 + 0.19 * len(results) * len(peers)), layout="constrained")
    axes = figure.subplots()
    height = 0.8 / len(peers)
    for n, peer in enumerate(peers):
        ratios = [ratio(systems, peer) for systems in results.values()]
        places = [row - 0.4 + height * (n + 0.5) for row in range(len(ratios))]
        bars = axes.barh(places, [r or 0 for r in ratios], height, color=COLOURS[n], label=peer)
        labels = [f"{r:.1f}" if r else "no result" for r in ratios]
        axes.bar_label(bars, labels, padding=3, fontsize=8)
    axes.axvline(1, color="black", linewidth=0.8, linestyle="--", label="as fast as Trefoil")
    axes.set_yticks(range(len(results)), list(results))
    axes.set_ylim(len(results) - 0.5, -0.5)
    axes.set_xlim(0, 1.05 * axes.get_xlim()[1])
    axes.set_xlabel("The peer's median time over Trefoil's")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    figure.savefig(path, dpi=110)
