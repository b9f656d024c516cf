"""Trains model.onnx, and picks images.npy and labels.csv from Fashion-MNIST's test set.

It needs Debian's dataset-fashion-mnist, and numpy, torch and onnx from PyPI.
"""

import gzip
from pathlib import Path

import numpy as np
import torch

DATA = Path("/usr/share/datasets/fashion-mnist")
HERE = Path(__file__).parent
EPOCHS = 8
BATCH = 128
KEPT_IMAGES = 500


class Network(torch.nn.Module):
    """784-128-128-10, on pixels from 0 to 255."""

    def __init__(self) -> None:
        super().__init__()
        self.fc1 = torch.nn.Linear(784, 128)
        self.fc2 = torch.nn.Linear(128, 128)
        self.fc3 = torch.nn.Linear(128, 10)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        hidden = torch.relu(self.fc1(images / 255))
        return self.fc3(torch.relu(self.fc2(hidden)))


def load(part: str) -> tuple[torch.Tensor, torch.Tensor]:
    images = gzip.decompress((DATA / f"{part}-images-idx3-ubyte.gz").read_bytes())
    labels = gzip.decompress((DATA / f"{part}-labels-idx1-ubyte.gz").read_bytes())
    return (
        torch.tensor(np.frombuffer(images, np.uint8, offset=16).reshape(-1, 784)),
        torch.tensor(np.frombuffer(labels, np.uint8, offset=8)).long(),
    )


def train(network: Network) -> None:
    images, labels = load("train")
    optimizer = torch.optim.Adam(network.parameters())
    for _ in range(EPOCHS):
        for rows in torch.randperm(len(images)).split(BATCH):
            optimizer.zero_grad()
            logits = network(images[rows].float())
            torch.nn.functional.cross_entropy(logits, labels[rows]).backward()
            optimizer.step()


def main() -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    network = Network()
    train(network)
    network.eval()

    images, labels = load("t10k")
    right = network(images.float()).argmax(1) == labels
    print(f"Right on {int(right.sum())} of the {len(right)} test images,")
    print(f"and on {int(right[:KEPT_IMAGES].sum())} of the {KEPT_IMAGES} that are kept.")

    torch.onnx.export(
        network,
        (images[:2].float(),),
        HERE / "model.onnx",
        input_names=["images"],
        output_names=["logits"],
        dynamic_axes={"images": {0: "batch"}, "logits": {0: "batch"}},
        opset_version=17,
        dynamo=False,
    )
    np.save(HERE / "images.npy", images[:KEPT_IMAGES].numpy())
    np.savetxt(HERE / "labels.csv", labels[:KEPT_IMAGES], "%d", header="label", comments="")


if __name__ == "__main__":
    main()
