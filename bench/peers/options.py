"""The command line of bench/compare."""

import argparse
import os
import subprocess
import textwrap
from pathlib import Path

import link
import private
from catalogue import BATCH_ROWS, CASES, FOR_ONE_HOST, TRAINING_ROWS

ABOUT = f"""\
Runs the same cases on Trefoil and on its peers, checks the results and compares the times. Once it
has fetched and built what it needs, it runs in a network namespace of its own.

{textwrap.fill("The cases are " + ", ".join(CASES) + ".", 100, break_on_hyphens=False)}

Only Trefoil runs a calibrated case; the other systems' figures for its model serve both, so name
both. gpt2 generates text on Trefoil and on SPU, for which it needs 13 GB of memory, and has a row
for the first token and one for a next token. No peer runs the cases after it:

  bert-embedding              the lookup of bert-base's words alone
  one-batch, twenty-batches   `trefoil infer` on the demo's model, in batches of {BATCH_ROWS}
  training                    `trefoil train` on its 500 images, in batches of {TRAINING_ROWS}
  mlp-tenfold, lenet-tenfold  ten times the batch

Behind a link, bert-embedding and the tenfold cases run only if they are named.
"""
EXAMPLES = """\
Both settings in one table and one chart:

  bench/compare --mp-spdz DIR --against 30c2fa8 --output host
  bench/compare --mp-spdz DIR --against 30c2fa8 --output slow --link 1000/20
  bench/compare --merge host/compare.json slow/compare.json --output both
"""


def absolute(text: str) -> Path:
    """Links are kept, since a virtual environment's interpreter is one."""
    return Path(text).absolute()


def commit(text: str) -> str:
    """Its full hash."""
    ask = ["rev-parse", "--verify", "--quiet", "--end-of-options", f"{text}^{{commit}}"]
    answer = subprocess.run(["git", *ask], cwd=private.ROOT, capture_output=True, text=True)
    if answer.returncode:
        raise argparse.ArgumentTypeError(f"this repository has no commit {text}")
    return answer.stdout.strip()


def rate_and_delay(text: str) -> link.Link:
    try:
        return link.parse(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "bench/compare",
        description=ABOUT,
        epilog=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("cases", nargs="*", metavar="CASE", help="default: all")
    add(
        "--link",
        type=rate_and_delay,
        metavar="MBIT/MS",
        help="give each direction of each pair of parties this rate and one-way delay; needs root",
    )
    add("--against", type=commit, metavar="COMMIT", help="also build and run this earlier Trefoil")
    add("--mp-spdz", type=absolute, metavar="DIR", help="also run the MP-SPDZ that is built there")
    add("--no-spu", action="store_true", help="leave SPU out")
    add("--tune", action="store_true", help="try more settings of each peer, and keep the best")
    add(
        "--merge",
        type=absolute,
        nargs="+",
        metavar="FILE",
        help="run nothing, but join these compare.json; of two like results, the later counts",
    )
    add("--output", type=absolute, metavar="DIR", help="for compare.json, .md and .png")
    add("--cache", type=absolute, metavar="DIR", help="for programs, formats and earlier commits")
    add(
        "--formats",
        type=absolute,
        metavar="DIR",
        help="keeps resnet18.json and bert-base.json, which are made if they are missing "
        "(default: a folder in the cache for each build of the command)",
    )
    add("--models", type=absolute, metavar="DIR", help="for exports (default: $TREFOIL_MODELS)")
    add("--trefoil", type=absolute, metavar="FILE", help="the command to measure")
    add("--seconds", type=float, default=900, help="limit on a system's case (default 900)")
    add("--gigabytes", type=float, default=7, help="limit on a party's memory (default 7)")
    build = absolute(os.environ["BUILD_DIR"])
    parser.set_defaults(
        output=build / "compare",
        cache=build / "compare/cache",
        models=private.MODELS.absolute(),
        trefoil=build / "trefoil",
    )
    options = parser.parse_args()
    if unknown := set(options.cases) - set(CASES):
        parser.error(f"there is no case {min(unknown)}; choose from {', '.join(CASES)}")
    if options.mp_spdz and not (options.mp_spdz / "replicated-ring-party.x").exists():
        parser.error(f"{options.mp_spdz} has no replicated-ring-party.x")
    if options.merge and (options.cases or options.link or options.against or options.mp_spdz):
        parser.error("--merge runs nothing, and takes no cases, link or systems")
    options.cases = options.cases or [c for c in CASES if not (options.link and c in FOR_ONE_HOST)]
    return options
