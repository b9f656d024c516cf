"""How much faster workers make a job. It runs within bench/link, which slows every link down."""

import argparse
import json
import os
import re
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

COUNTS = (1, 2, 4)
MPIRUN = (
    "mpirun --allow-run-as-root --oversubscribe --bind-to none --timeout 1800 --mca pml ob1 "
    "--mca btl self,vader --mca oob_tcp_if_include lo"
)
TOLERANCE = 1e-3

# A layer is the shape of its weight: that of a convolution, or of a matrix.
NETWORKS: dict[str, list[tuple[int, ...]]] = {
    "mlp": [(784, 128), (128, 128), (128, 10)],
    "lenet": [(20, 1, 5, 5), (50, 20, 5, 5), (800, 500), (500, 10)],
}


@dataclass(frozen=True)
class Case:
    network: str
    rows: int
    batch: int = 0  # of training; 0 for inference


CASES = {
    "infer-mlp": Case("mlp", 32768),
    "infer-lenet": Case("lenet", 1024),
    "train-lenet-512": Case("lenet", 1024, 512),
    "train-lenet-128": Case("lenet", 512, 128),
    "train-mlp-4096": Case("mlp", 16384, 4096),
    "train-mlp-128": Case("mlp", 4096, 128),
}


def write_model(layers: list[tuple[int, ...]], random: np.random.Generator) -> list[int]:
    """Writes model.onnx, and returns the shape of a row."""
    nodes: list[onnx.NodeProto] = []
    weights = []

    def add(op: str, *others: str, **attributes: list[int]) -> None:
        inputs = [f"t{len(nodes)}", *others]
        nodes.append(helper.make_node(op, inputs, [f"t{len(nodes) + 1}"], **attributes))

    for number, shape in enumerate(layers):
        convolves = len(shape) == 4
        outputs = shape[0] if convolves else shape[1]
        weight = random.normal(size=shape) / np.sqrt(np.prod(shape) / outputs)
        bias = random.normal(size=outputs) / 10
        names = f"w{number}", f"b{number}"
        weights += [
            numpy_helper.from_array(values.astype(np.float32), name)
            for values, name in zip((weight, bias), names, strict=True)
        ]
        if convolves:
            add("Conv", *names)
            add("MaxPool", kernel_shape=[2, 2], strides=[2, 2])
        else:
            add("Flatten")
            add("Gemm", *names)
        if number + 1 < len(layers):
            add("Relu")
    row = [1, 28, 28]
    x = helper.make_tensor_value_info("t0", onnx.TensorProto.FLOAT, ["rows", *row])
    y = helper.make_tensor_value_info(f"t{len(nodes)}", onnx.TensorProto.FLOAT, ["rows", 10])
    graph = helper.make_graph(nodes, "network", [x], [y], weights)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), "model.onnx")
    return row


def write_cluster(trefoil: str) -> None:
    """Worker r is 4 r ports after its party's address."""

    def with_workers(line: re.Match[str]) -> str:
        ports = (int(line[2]) + 4 * worker for worker in range(1, max(COUNTS)))
        return line[0] + "".join(f"worker = {line[1]}:{port}\n" for port in ports)

    subprocess.run([trefoil, "keygen", "--local", "keys"], check=True, capture_output=True)
    text = Path("keys/cluster.ini").read_text()
    Path("cluster.ini").write_text(re.sub(r"address = (.*):(\d+)\n", with_workers, text))


def arguments_of(case: Case) -> list[str]:
    text = "infer model.onnx --input x.npy --output y.npy"
    if case.batch:
        text = (
            "train model.onnx --input x.npy --labels labels.npy --save trained.onnx --lr 0.01 "
            f"--loss cross-entropy --shuffle-seed 1 --batch {case.batch}"
        )
    return [*text.split(), "--quiet"]


def take_result(case: Case) -> np.ndarray:
    path = Path("trained.onnx" if case.batch else "y.npy")
    if case.batch:
        weights = onnx.load(path).graph.initializer
        result = np.concatenate([numpy_helper.to_array(w).ravel() for w in weights])
    else:
        result = np.load(path)
    path.unlink()
    return result


def time_job(trefoil: str, case: Case, workers: int) -> float:
    """The seconds from starting the three launchers until the last has ended."""
    start = time.monotonic()
    launchers = []
    for party in range(3):
        folder = Path(f"tmp{party}").resolve()
        folder.mkdir(exist_ok=True)
        where = f"--cluster cluster.ini --party {party} --key keys/party{party}.key"
        command = [*MPIRUN.split(), "-n", str(workers), trefoil, *arguments_of(case)]
        command += f"--mpi --threads 1 {where} --report report{party}.json".split()
        launchers.append(subprocess.Popen(command, env={**os.environ, "TMPDIR": str(folder)}))
    statuses = [launcher.wait() for launcher in launchers]
    if any(statuses):
        raise SystemExit("the job failed")
    return time.monotonic() - start


def measure(trefoil: str, name: str) -> None:
    case = CASES[name]
    random = np.random.default_rng(1)
    row = write_model(NETWORKS[case.network], random)
    np.save("x.npy", random.random((case.rows, *row), np.float32))
    np.save("labels.npy", random.integers(0, 10, case.rows))
    subprocess.run([trefoil, *arguments_of(case), "--mode", "plain"], check=True)
    right = take_result(case)
    alone = 0.0
    for workers in COUNTS:
        seconds = time_job(trefoil, case, workers)
        alone = alone or seconds
        error = float(np.abs(take_result(case) - right).max())
        report = json.loads(Path("report0.json").read_text())
        megabytes = (report["bytes"] + report["setup_bytes"]) / workers / 1e6
        print(
            f"{name:16} {workers:7} {seconds:8.1f} {alone / seconds:8.2f} {megabytes:10.0f} "
            f"{error:9.1e}",
            flush=True,
        )
        if not error <= TOLERANCE:
            raise SystemExit("the result is not that of plaintext mode")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trefoil")
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    options = parser.parse_args()
    if unknown := set(options.cases) - set(CASES):
        parser.error(f"there is no case {unknown.pop()}")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        write_cluster(options.trefoil)
        print(f"{'case':16} workers  seconds  speedup  MB a trio     error")
        for name in options.cases or CASES:
            measure(options.trefoil, name)


if __name__ == "__main__":
    main()
