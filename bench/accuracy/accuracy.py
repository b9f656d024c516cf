"""Trains on Fashion-MNIST with `trefoil train` and with PyTorch, from the same weights and batches.

It prints both test accuracies and draws both loss curves. bench/accuracy/run starts it.
"""

import argparse
import gzip
import json
import subprocess
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import onnx
import torch
from matplotlib.figure import Figure
from torch import nn

DATA = Path("/usr/share/datasets/fashion-mnist")
BATCH = 128
WORD = 2**64


def small_network() -> nn.Module:
    return nn.Sequential(
        nn.Flatten(),
        *(nn.Linear(784, 128), nn.ReLU()),
        *(nn.Linear(128, 128), nn.ReLU()),
        nn.Linear(128, 10),
    )


def lenet() -> nn.Module:
    return nn.Sequential(
        *(nn.Conv2d(1, 20, 5), nn.MaxPool2d(2), nn.ReLU()),
        *(nn.Conv2d(20, 50, 5), nn.MaxPool2d(2), nn.ReLU()),
        nn.Flatten(),
        *(nn.Linear(800, 500), nn.ReLU()),
        nn.Linear(500, 10),
    )


@dataclass
class Case:
    title: str
    network: Callable[[], nn.Module]
    optimizer: str
    rate: float
    epochs: int


CASES = {
    "sgd": Case("784-128-128-10, SGD", small_network, "sgd", 0.05, 5),
    "adam": Case("784-128-128-10, Adam", small_network, "adam", 0.001, 5),
    "lenet": Case("LeNet, SGD", lenet, "sgd", 0.05, 1),
}


@dataclass
class Result:
    accuracy: float  # percent, on the 10,000 test images
    losses: list[float]


def load(part: str) -> tuple[torch.Tensor, torch.Tensor]:
    images = gzip.decompress((DATA / f"{part}-images-idx3-ubyte.gz").read_bytes())
    labels = gzip.decompress((DATA / f"{part}-labels-idx1-ubyte.gz").read_bytes())
    return (
        torch.tensor(np.frombuffer(images, np.uint8, offset=16)).reshape(-1, 1, 28, 28) / 255,
        torch.tensor(np.frombuffer(labels, np.uint8, offset=8)).long(),
    )


def splitmix(state: int) -> Iterator[int]:
    while True:
        z = state = (state + 0x9E3779B97F4A7C15) % WORD
        z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % WORD
        z = (z ^ z >> 27) * 0x94D049BB133111EB % WORD
        yield z ^ z >> 31


def shuffled(rows: int, seed: int, epoch: int) -> torch.Tensor:
    """The order that `--shuffle-seed` gives."""
    words = splitmix(next(splitmix(seed)) + epoch)
    order = [0] * rows
    for row in range(rows):
        place = next(words) % (row + 1)
        order[row] = order[place]
        order[place] = row
    return torch.tensor(order)


def first_network(case: Case, seed: int) -> nn.Module:
    torch.manual_seed(seed)
    return case.network()


def test_accuracy(network: nn.Module) -> float:
    images, labels = load("t10k")
    with torch.no_grad():
        classes = torch.cat([network(part).argmax(1) for part in images.split(1000)])
    return 100 * int((classes == labels).sum()) / len(labels)


def train_pytorch(case: Case, seed: int) -> Result:
    images, labels = load("train")
    network = first_network(case, seed)
    method = torch.optim.Adam if case.optimizer == "adam" else torch.optim.SGD
    optimizer = method(network.parameters(), lr=case.rate)
    losses = []
    for epoch in range(case.epochs):
        for rows in shuffled(len(images), seed, epoch).split(BATCH):
            optimizer.zero_grad()
            loss = nn.functional.cross_entropy(network(images[rows]), labels[rows])
            loss.backward()
            optimizer.step()
            losses.append(loss.item())
    return Result(test_accuracy(network), losses)


def train_trefoil(case: Case, seed: int, trefoil: Path, work: Path) -> Result:
    for name, values in zip(("images.npy", "labels.npy"), load("train"), strict=True):
        np.save(work / name, values.numpy())
    network = first_network(case, seed)
    torch.onnx.export(
        network,
        (torch.zeros(2, 1, 28, 28),),
        work / "first.onnx",
        input_names=["images"],
        dynamic_axes={"images": {0: "batch"}},
        dynamo=False,
    )
    job = (
        "train first.onnx --input images.npy@1 --labels labels.npy@2 --save trained.onnx "
        f"--loss cross-entropy --optimizer {case.optimizer} --lr {case.rate} --batch {BATCH} "
        f"--epochs {case.epochs} --shuffle-seed {seed} --losses losses.npy --mode sim"
    )
    subprocess.run([trefoil, *job.split()], cwd=work, check=True)
    weights = onnx.load(work / "trained.onnx").graph.initializer
    network.load_state_dict({w.name: torch.tensor(onnx.numpy_helper.to_array(w)) for w in weights})
    return Result(test_accuracy(network), np.load(work / "losses.npy").tolist())


def both(name: str, seed: int, options: argparse.Namespace) -> list[Result]:
    """PyTorch's result, and Trefoil's."""
    work = options.work / name
    work.mkdir(parents=True, exist_ok=True)
    record = work / f"seed{seed}.json"
    if not (options.reuse and record.exists()):
        print(f"{CASES[name].title}, seed {seed}", flush=True)
        secure = train_trefoil(CASES[name], seed, options.trefoil.resolve(), work)
        record.write_text(json.dumps([asdict(train_pytorch(CASES[name], seed)), asdict(secure)]))
    return [Result(**result) for result in json.loads(record.read_text())]


def draw(curves: dict[str, list[Result]], path: Path) -> None:
    window = 20
    figure = Figure(figsize=(8, 2.5), dpi=100, layout="constrained")
    panels = figure.subplots(1, len(curves), sharey=True, squeeze=False)[0]
    styles = [("PyTorch", "#b0b0b0", 4.0), ("Trefoil, on shares", "#0b5cad", 1.0)]
    for panel, (name, results) in zip(panels, curves.items(), strict=True):
        for result, (label, color, width) in zip(results, styles, strict=True):
            means = np.convolve(result.losses, np.ones(window) / window, "valid")
            panel.plot(np.arange(len(means)) + window, means, color, lw=width, label=label)
        panel.set(title=CASES[name].title, xlabel="step")
        panel.spines[["top", "right"]].set_visible(False)
    panels[0].set(ylabel=f"loss, mean of {window} steps", ylim=(0, None))
    panels[0].legend(frameon=False)
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=list(CASES), default=list(CASES))
    parser.add_argument("--seeds", type=int, default=1, help="how many to average (default 1)")
    parser.add_argument("--trefoil", type=Path, default=Path("build/trefoil"))
    parser.add_argument("--work", type=Path, default=Path("build/accuracy"))
    parser.add_argument("--reuse", action="store_true", help="keep the runs that --work holds")
    options = parser.parse_args()
    torch.set_num_threads(1)

    seeds = range(1, options.seeds + 1)
    results = {name: [both(name, seed, options) for seed in seeds] for name in options.cases}
    print("| case | PyTorch, by seed | Trefoil, by seed | difference of the means |")
    print("| --- | --- | --- | --- |")
    for name, runs in results.items():
        table = np.array([[result.accuracy for result in run] for run in runs]).T
        cells = " | ".join(", ".join(f"{value:.2f}" for value in row) for row in table)
        print(f"| {CASES[name].title} | {cells} | {table[1].mean() - table[0].mean():+.2f} |")
    draw({name: runs[0] for name, runs in results.items()}, options.work / "curves.png")
    print(f"The curves of the first seed are in {options.work / 'curves.png'}.")


if __name__ == "__main__":
    main()
