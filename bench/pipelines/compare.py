"""Runs drawn scikit-learn pipelines on shares: each must agree with onnxruntime or be refused."""

import argparse
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import draw
import numpy as np
import onnxruntime
import skl2onnx
from sklearn.base import is_classifier
from sklearn.svm import LinearSVC

ABSOLUTE, RELATIVE = 1e-4, 1e-3
NUDGES = 8
VERDICTS = ("agree", "agree in float64", "refused", "wrong")
REFUSED = 2  # the exit status for input that cannot be used


def outputs(session: onnxruntime.InferenceSession, rows: np.ndarray) -> list[np.ndarray]:
    """Any labels, and then the values. ZipMap's dictionaries become a matrix."""
    return [
        np.array([list(row.values()) for row in y]) if isinstance(y, list) else y
        for y in session.run(None, {"X": rows})
    ]


def float32_noise(session: onnxruntime.InferenceSession, rows: np.ndarray) -> np.ndarray:
    """How far onnxruntime's own values move when the inputs move by one float32 each. Where large
    terms cancel, it is no more right than that."""
    random = np.random.default_rng(0)
    values = outputs(session, rows)[-1]
    noise = np.zeros_like(values)
    for _ in range(NUDGES):
        towards = random.choice([-np.inf, np.inf], rows.shape).astype(np.float32)
        nudged = np.where(rows == 0, rows, np.nextafter(rows, towards))
        noise = np.maximum(noise, np.abs(outputs(session, nudged)[-1] - values))
    return noise


def judge(case: draw.Case, trefoil: str, seed: int, folder: Path) -> tuple[str, str]:
    """The verdict, and the reason for it."""
    # Without an entry of its own, a LinearSVC is handed an option that it refuses.
    exported = skl2onnx.to_onnx(case.pipeline, case.rows[:1], options={LinearSVC: {}})
    model = exported.SerializeToString()
    session = onnxruntime.InferenceSession(model)
    names = [output.name for output in session.get_outputs()]
    (folder / "model.onnx").write_bytes(model)
    np.save(folder / "rows.npy", case.rows)
    command = [trefoil, "infer", "model.onnx", "--input", "rows.npy", "--quiet"]
    command += ["--mode", "sim", "--threads", "1", "--seed", str(seed + 1)]
    command += [word for name in names for word in ("--output", f"{name}={name}.npy")]
    run = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if run.returncode:
        return "refused" if run.returncode == REFUSED else "wrong", run.stderr.strip()

    right = outputs(session, case.rows)
    got = [
        np.load(folder / f"{name}.npy").reshape(r.shape)
        for name, r in zip(names, right, strict=True)
    ]
    unit = max(1.0, float(np.abs(right[-1]).max()))  # a regression's may be dollars or millions
    allowed = ABSOLUTE * unit + RELATIVE * np.abs(right[-1]) + 2 * float32_noise(session, case.rows)
    excess = float((np.abs(got[-1] - right[-1]) / allowed).max())
    if not excess <= 1 and not is_classifier(case.pipeline):
        # Float32 may lose more than the nudges show, and then onnxruntime is the one that is off.
        in_float64 = case.pipeline.predict(case.rows.astype(np.float64)).reshape(allowed.shape)
        if np.all(np.abs(got[-1] - in_float64) <= allowed):
            return "agree in float64", f"onnxruntime is off by {excess:.3g} times the tolerance"
    if not excess <= 1:
        return "wrong", f"a value is off by {excess:.3g} times the tolerance"
    if is_classifier(case.pipeline):
        scores = right[-1] if right[-1].shape[1] > 1 else np.hstack([-right[-1], right[-1]])
        best = np.sort(scores, axis=1)
        tie = best[:, -1] - best[:, -2] <= 2 * allowed.max(axis=1)
        wrong = int(np.sum((got[0] != right[0]) & ~tie))
        if wrong:
            return "wrong", f"{wrong} labels differ"
    return "agree", ""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trefoil", type=Path, required=True, help="the command")
    parser.add_argument("--count", type=int, default=1000, help="how many pipelines")
    parser.add_argument("--seed", type=int, default=0, help="of the first; the others count up")
    arguments = parser.parse_args()
    onnxruntime.set_default_logger_severity(3)

    verdicts: Counter[str] = Counter()
    for seed in range(arguments.seed, arguments.seed + arguments.count):
        case = draw.case(seed)
        with tempfile.TemporaryDirectory() as folder:
            verdict, reason = judge(case, str(arguments.trefoil.resolve()), seed, Path(folder))
        verdicts[verdict] += 1
        if reason:
            print(f"seed {seed} ({case}): {verdict}: {reason}", flush=True)
    print(", ".join(f"{verdicts[verdict]} {verdict}" for verdict in VERDICTS))
    if verdicts["refused"] > arguments.count / 10:
        print("More than a tenth were refused.")
        return 1
    return 1 if verdicts["wrong"] else 0


if __name__ == "__main__":
    sys.exit(main())
