"""The chart: each rival's time over Trefoil's, with a panel for each link."""

from pathlib import Path

from catalogue import COMPARED
from link import title
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from results import Results, Run, best, by_link, ratio, rivals
from tables import number

COLOURS = ["#0072b2", "#e69f00", "#999999", "#009e73", "#cc79a7"]


def draw_panel(axes: Axes, results: Results, cases: list[str], colours: dict[str, str]) -> None:
    """Bars start at 1, so a loss points to the left."""
    height = 0.8 / len(colours)
    for n, (rival, colour) in enumerate(colours.items()):
        for row, case in enumerate(cases):
            if not (best(results, case) and best(results, case, rival)):
                continue
            times = ratio(results, case, rival)
            place = row - 0.4 + height * (n + 0.5)
            axes.barh(place, (times or 1) - 1, height, left=1, color=colour)
            label = f" {number(times)}" if times else " no result"
            axes.text(max(times or 1, 1), place, label, va="center", fontsize=8)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.tick_params(which="minor", labelbottom=False)
    axes.spines[["top", "right"]].set_visible(False)


def draw(runs: list[Run], path: Path) -> None:
    """There is no chart without a rival."""
    links = by_link(runs)
    names = dict.fromkeys(rival for results in links.values() for rival in rivals(results))
    colours = {name: COLOURS[n % len(COLOURS)] for n, name in enumerate(names)}
    cases = [case for case in COMPARED if any(case in results for results in links.values())]
    path.unlink(missing_ok=True)
    if not (colours and cases):
        return
    size = (2 + 4 * len(links), 1.4 + (0.1 + 0.14 * len(colours)) * len(cases))
    figure = Figure(figsize=size, layout="constrained")
    (panels,) = figure.subplots(1, len(links), sharex=True, sharey=True, squeeze=False)
    for axes, (link, results) in zip(panels, links.items(), strict=True):
        draw_panel(axes, results, cases, colours)
        axes.set_title(title(link), fontsize=10)
    panels[0].set_yticks(range(len(cases)), cases)
    panels[0].set_ylim(len(cases) - 0.5, -0.5)
    panels[0].set_xlim(right=max(10, 1.5 * panels[0].get_xlim()[1]))
    figure.supxlabel("The other system's median time over Trefoil's", fontsize=10)
    keys = [Patch(color=colour, label=name) for name, colour in colours.items()]
    figure.legend(handles=keys, loc="outside upper center", ncols=len(keys), frameon=False)
    figure.savefig(path, dpi=110)
