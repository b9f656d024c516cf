"""Times a served model against bare runs and against `infer`, and gives its latencies."""

import argparse
import itertools
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import infer_command
import numpy as np
import onnx
import onnxruntime
import private
from onnx import helper, numpy_helper
from service import PROGRAMS, Load, Problem, numbers_from, serving

DISTILBERT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
TOKENS = 32
WARM_RUNS = 16
MOST_OVER_BARE = 1.2

WIDTHS = (784, 128, 128, 10)
ROWS = 12800
BATCH = 64
TURNS = 3
LEAST_OF_INFER = 0.5

LINK = "1000/20"
PAUSE_MS = 250  # the parties see that they are idle within 150 ms, and the dealer then works


def print_table(title: str, header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    print(f"\n{title}\n")
    for cells in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(map(str, cells)), "|", flush=True)


def verdict(met: bool, target: str) -> bool:
    print(f"\n{'Met' if met else 'MISSED'}: {target}.", flush=True)
    return met


def problem_of(model: Path, inputs: dict[str, np.ndarray], tolerance: float) -> Problem:
    (expected,) = onnxruntime.InferenceSession(model).run(None, inputs)
    return Problem(model, inputs, expected, tolerance)


def infer_seconds(problem: Problem, *options: str) -> float:
    """For all rows, without the setup."""
    output, report = infer_command.infer(problem.model, problem.inputs, "--quiet", *options)
    np.testing.assert_allclose(output, problem.expected, rtol=0, atol=problem.tolerance)
    return float(report["seconds"])


def distilbert_problem() -> Problem:
    model = private.model_path(DISTILBERT)
    if not model.exists():
        import export  # only now, since PyTorch takes seconds to load

        export.text_classifier(DISTILBERT, model)
    ids = np.random.default_rng(1).integers(2000, 20000, (WARM_RUNS, TOKENS))
    ids[:, 0], ids[:, -1] = 101, 102  # they start and end a text
    return problem_of(model, {"input_ids": ids, "attention_mask": np.ones_like(ids)}, 0.05)


def distilbert(_: Path) -> bool:
    """a warm request against a bare run of its plan"""
    problem = distilbert_problem()
    program = [private.ROOT / "scripts" / "run-local", PROGRAMS / "serve_bare"]
    bare_runs = [*program, problem.model, TOKENS, WARM_RUNS // 2]
    sent, *before = numbers_from(bare_runs)
    with serving(problem, f"--lengths={TOKENS}") as service:
        steady = service.under(Load(1, WARM_RUNS))
        pause_ms = PAUSE_MS + round(1e3 * max(before))
        paused = service.under(Load(1, WARM_RUNS // 2, pause_ms=pause_ms))
    bare = statistics.median(before + numbers_from(bare_runs)[1:])
    if steady.bytes != sent * steady.runs:
        raise SystemExit("The bare runs are not of the server's plan: their traffic differs.")
    times = {
        "a bare `trf_run` of the served plan": bare,
        "a request": steady.percentile(50),
        f"a request after a pause ({paused.dealt_runs:.0f} of {paused.runs:.0f} dealt ahead)": (
            paused.percentile(50)
        ),
        "`infer --batch 1`, a row": infer_seconds(problem, "--batch=1") / WARM_RUNS,
    }
    print_table(
        f"DistilBERT, {TOKENS} tokens, warm. Medians, but the mean for `infer`.",
        ["", "ms", "times bare"],
        [(name, f"{1e3 * time:.0f}", f"{time / bare:.2f}") for name, time in times.items()],
    )
    return verdict(
        steady.percentile(50) <= MOST_OVER_BARE * bare,
        f"a request takes at most {MOST_OVER_BARE} times a bare run",
    )


def small_problem(folder: Path) -> Problem:
    random = np.random.default_rng(2)
    nodes, weights, last = [], [], "x"
    for n, (before, after) in enumerate(itertools.pairwise(WIDTHS)):
        if n:
            nodes.append(helper.make_node("Relu", [last], [f"relu{n}"]))
            last = f"relu{n}"
        for name, shape in ((f"w{n}", (before, after)), (f"b{n}", (after,))):
            values = random.normal(0, before**-0.5, shape).astype(np.float32)
            weights.append(numpy_helper.from_array(values, name))
        nodes.append(helper.make_node("Gemm", [last, f"w{n}", f"b{n}"], [f"sum{n}"]))
        last = f"sum{n}"
    x, y = (
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["rows", width])
        for name, width in (("x", WIDTHS[0]), (last, WIDTHS[-1]))
    )
    graph = helper.make_graph(nodes, "small", [x], [y], weights)
    model = folder / "small.onnx"
    opsets = [helper.make_opsetid("", 17)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), model)
    return problem_of(model, {"x": random.random((ROWS, WIDTHS[0]), np.float32)}, 0.005)


def throughput(folder: Path) -> bool:
    """64 clients against `infer` on a file"""
    problem = small_problem(folder)
    loads = [Load(BATCH, ROWS // BATCH // min(rows, 8), rows) for rows in (1, 4, 16, BATCH)]
    file_rates, single_rates, turns = [], [], []
    with serving(problem, f"--batch={BATCH}") as service:
        for _ in range(TURNS):
            file_rates.append(ROWS / infer_seconds(problem, f"--batch={BATCH}"))
            single_rates.append(ROWS / infer_seconds(problem, f"--batch={BATCH}", "--in-flight=1"))
            turns.append([service.under(load) for load in loads])
    file_rate = statistics.median(file_rates)
    single_rate = statistics.median(single_rates)
    rows: list[Sequence[object]] = [
        (f"`infer --batch {BATCH}`", f"{file_rate:,.0f}", "1.00", "several batches"),
        ("with `--in-flight 1`", f"{single_rate:,.0f}", f"{single_rate / file_rate:.2f}", BATCH),
    ]
    shares = []
    for load, outcomes in zip(loads, zip(*turns, strict=True), strict=True):
        middle = sorted(outcomes, key=lambda outcome: outcome.rows_a_second)[TURNS // 2]
        shares.append(middle.rows_a_second / file_rate)
        fill = load.clients * (load.requests + 1) * load.rows / middle.runs
        name = f"{load.clients} clients, {load.rows} a request"
        rows.append((name, f"{middle.rows_a_second:,.0f}", f"{shares[-1]:.2f}", f"{fill:.0f}"))
    print_table(
        f"The small network. Medians of {TURNS} turns. The clients share the parties' cores.",
        ["", "rows a second", "times `infer`", "rows in a run"],
        rows,
    )
    return verdict(
        shares[0] >= LEAST_OF_INFER,
        f"requests of one row reach {LEAST_OF_INFER} times the throughput of `infer`",
    )


def latency(folder: Path, link: str = "") -> bool:
    """of the small network, on one host"""
    loads = {
        "one client": Load(1, 100 if link else 2000),
        f"one client that pauses {PAUSE_MS} ms": Load(1, 100, pause_ms=PAUSE_MS),
        f"{BATCH} clients": Load(BATCH, 15 if link else 200),
    }
    rows = []
    with serving(small_problem(folder)) as service:
        for name, load in loads.items():
            outcome = service.under(load)
            times = (f"{1e3 * outcome.percentile(percent):.1f}" for percent in (50, 99))
            dealt = f"{outcome.dealt_runs / outcome.runs:.0%}"
            rows.append((name, *times, f"{len(outcome.latencies):,}", dealt))
    megabits, _, delay = link.partition("/")
    where = f"at {megabits} Mbit/s and {delay} ms each way, clients too" if link else "on one host"
    print_table(
        f"The small network, one row a request, {where}.",
        ["", "median ms", "99th percentile ms", "requests", "runs dealt ahead"],
        rows,
    )
    return True


def far(_: Path) -> bool:
    """the same at 20 ms"""
    command = [str(private.ROOT / "bench" / "link"), LINK, sys.executable, "-B", __file__]
    return subprocess.run([*command, f"--within={LINK}"], check=False).returncode == 0


PARTS: dict[str, Callable[[Path], bool]] = {
    part.__name__: part for part in (distilbert, throughput, latency, far)
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/serve/run", description=__doc__)
    listed = "; ".join(f"{name}: {part.__doc__}" for name, part in PARTS.items())
    parser.add_argument("parts", nargs="*", metavar="PART", help=listed)
    parser.add_argument("--within", help=argparse.SUPPRESS)  # the link that `far` has made
    options = parser.parse_args()
    if unknown := [name for name in options.parts if name not in PARTS]:
        parser.error(f"there is no part {unknown[0]}")
    with tempfile.TemporaryDirectory() as folder:
        if options.within:
            latency(Path(folder), options.within)
        elif failed := [name for name in options.parts or PARTS if not PARTS[name](Path(folder))]:
            raise SystemExit(f"Failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
