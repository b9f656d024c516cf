"""One script for every mode: `any_mode.py [MODE]`. Each party prints what it learns, as JSON."""

import json
import os
import sys

import numpy as np

import trefoil

FEATURES = np.random.default_rng(0).uniform(-1, 1, (16, 3))
TARGETS = FEATURES @ [0.5, -1, 2]


def main():
    with trefoil.Parties(*sys.argv[1:]) as parties:
        x = parties.secret(FEATURES if parties.plays(0) else None, owner=0)
        y = parties.secret(TARGETS if parties.plays(1) else None, owner=1)
        try:
            parties.secret([np.nan], owner=2)
        except trefoil.Error as error:
            refusal = type(error).__name__
        w = parties.parameter("w", 3, init=np.ones(3) if parties.plays(2) else None, owner=2)
        for _ in range(5):
            trefoil.SGD(0.5).step(((x @ w - y) ** 2).mean())
        learned = {
            "weights": w.reveal(to=2),
            "mean": np.tanh(x.T @ y / 16 + 1).mean(axis=0).reveal(to=[0, 2]),
        }
    learned = {name: value.tolist() for name, value in learned.items() if value is not None}
    played = [number for number in range(3) if parties.plays(number)]
    os.write(1, json.dumps([played, refusal, learned]).encode() + b"\n")


if __name__ == "__main__":
    main()
