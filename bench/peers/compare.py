"""Gets what a comparison needs from the network, and starts measure.py where there is none."""

import os
import subprocess
import sys
from argparse import Namespace
from pathlib import Path

import gpt2
import options as command_line
import output
import pretrained
import private
import results
from catalogue import CALIBRATED, EMBEDDING, GPT2, MODELS

import trefoil


def merge(files: list[Path], folder: Path) -> None:
    runs = []
    for file in files:
        try:
            runs += results.load(file)
        except (OSError, ValueError, KeyError, TypeError) as error:
            sys.exit(f"bench/compare: cannot read {file}: {error}")
    output.write(runs, folder)
    output.announce(runs, folder)


def prepare(options: Namespace) -> None:
    options.cache.mkdir(parents=True, exist_ok=True)
    for case in options.cases:
        if (model := CALIBRATED.get(case, case)) in MODELS:
            pretrained.fetch_model(model, options.models)
        if case == EMBEDDING:
            pretrained.fetch_model("bert-base", options.models)
        if case == GPT2:
            gpt2.fetch(options.models, options.cache)
        if case in CALIBRATED:
            pretrained.fetch_real_data(model, options.cache)
    if options.against:
        try:
            trefoil.build_earlier(options.against, options.cache)
        except subprocess.CalledProcessError:
            sys.exit(f"bench/compare: cannot build {options.against}")


def main() -> None:
    options = command_line.parse()
    options.output.mkdir(parents=True, exist_ok=True)
    if options.merge:
        merge(options.merge, options.output)
        return
    prepare(options)
    link = f"{options.link.megabits:f}/{options.link.delay_ms:f}" if options.link else "none"
    script, measure = private.ROOT / "bench/link", Path(__file__).with_name("measure.py")
    os.execv(script, [script, link, sys.executable, "-B", measure, *sys.argv[1:]])


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(130)
