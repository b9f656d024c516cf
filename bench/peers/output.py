"""The files that a comparison leaves."""

from pathlib import Path

import chart
import tables
from results import Run, to_json


def write(runs: list[Run], folder: Path) -> None:
    for name, text in (("compare.json", to_json(runs)), ("compare.md", tables.document(runs))):
        draft = folder / f"{name}.draft"
        draft.write_text(text)
        draft.replace(folder / name)
    chart.draw(runs, folder / "compare.png")


def announce(runs: list[Run], folder: Path) -> None:
    print(f"{tables.summary(runs)}\nThe details, the JSON and the chart are in {folder}.")
