"""Pretrained models at Trefoil's default settings, weights and inputs both secret, against
onnxruntime on the same file."""

import argparse
import os
import tempfile
from collections.abc import Callable, Generator, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import export
import generation
import infer_command
import numpy as np
import onnxruntime
import other_files
import prepare
import private
import samples
import timing
import transformers
from figure import Figure
from samples import BERT, BERT_TOKENS

LOGIT_ERROR = 0.02
SENTENCES, SENTENCE_TOKENS = 100, 32
COSINE, BERT_BYTES, BERT_MEMORY = 0.9999, 3e9, 2e9
EXACT_GROWTH = 2.5
GUARD_GROWTH, GUARD_ROUNDS = 1.1, 15
CALIBRATED_BERT_BYTES, CALIBRATED_RESNET_BYTES, CALIBRATED_TIME = 1.1e9, 130e6, 0.6


def path_of(name: str, dynamo: bool) -> Path:
    return private.model_path(name, "" if dynamo else "-torchscript")


def reference(model: Path, inputs: dict[str, np.ndarray]) -> np.ndarray:
    """onnxruntime's output, one row at a time."""
    session = onnxruntime.InferenceSession(model)
    rows = range(len(next(iter(inputs.values()))))
    feeds = ({name: values[row : row + 1] for name, values in inputs.items()} for row in rows)
    return np.concatenate([session.run(None, feed)[0] for feed in feeds])


def same_classes(logits: np.ndarray, right: np.ndarray, most: float | None) -> Iterator[Figure]:
    same, rows = int((logits.argmax(1) == right.argmax(1)).sum()), len(right)
    error = float(np.abs(logits - right).max())
    yield Figure("same class", f"{same} of {rows}", "all", same == rows)
    limit = (f"at most {most}", error <= most) if most else ("", True)
    yield Figure("largest error of a logit", f"{error:.4f}", *limit)


def classes(model: Path, inputs: dict[str, np.ndarray], most: float | None) -> Iterator[Figure]:
    logits, report = infer_command.infer(model, inputs)
    yield from same_classes(logits, reference(model, inputs), most)
    yield Figure("sent for each", f"{report['bytes'] / len(logits) / 1e6:.0f} MB")
    yield Figure("sent once, for the weights", f"{report['setup_bytes'] / 1e6:.0f} MB")


def resnet(name: str, dynamo: bool = True) -> Iterator[Figure]:
    model = path_of(name, dynamo)
    export.image_classifier(name, model, dynamo)
    return classes(model, {"pixels": prepare.pixels_of(samples.PHOTOS)}, LOGIT_ERROR)


def distilbert() -> Iterator[Figure]:
    model = path_of(prepare.SENTIMENT_MODEL, True)
    export.text_classifier(prepare.SENTIMENT_MODEL, model)
    tokenizer = transformers.AutoTokenizer.from_pretrained(prepare.SENTIMENT_MODEL)
    short = [
        text for text in samples.quotations() if len(tokenizer.encode(text)) <= SENTENCE_TOKENS
    ]
    if len(short) < SENTENCES:
        raise SystemExit(f"There are only {len(short)} short quotations.")
    inputs = prepare.tokenize(prepare.SENTIMENT_MODEL, short[:SENTENCES], SENTENCE_TOKENS)
    return classes(model, inputs, None)


def agreement(hidden: np.ndarray, right: np.ndarray) -> Iterator[Figure]:
    ours, right = hidden.astype(float), right.astype(float)
    norms = np.linalg.norm(ours, axis=-1) * np.linalg.norm(right, axis=-1)
    cosine = float(((ours * right).sum(-1) / norms).min())
    yield Figure("least cosine of a token", f"{cosine:.8f}", f"at least {COSINE}", cosine >= COSINE)
    yield Figure("largest error", f"{np.abs(ours - right).max():.4f}")


def bert(dynamo: bool = True) -> Iterator[Figure]:
    model, inputs = path_of(BERT, dynamo), samples.bert_inputs()
    export.text_encoder(BERT, BERT_TOKENS, model, dynamo)
    with tempfile.NamedTemporaryFile("r") as peak:
        # GNU time gives the largest resident set, in KiB, among the command and its three parties.
        hidden, report = infer_command.infer(
            model, inputs, program=["time", "-f", "%M", "-o", peak.name, str(infer_command.TREFOIL)]
        )
        memory = 1024 * int(peak.read())
    yield from agreement(hidden, reference(model, inputs))
    sent, setup = report["bytes"] / len(hidden), report["setup_bytes"]
    yield Figure("sent for each text", f"{sent / 1e9:.2f} GB", "at most 3 GB", sent <= BERT_BYTES)
    yield Figure("sent once, for the weights", f"{setup / 1e9:.2f} GB")
    yield Figure(
        "peak memory of a party", f"{memory / 1e9:.2f} GB", "at most 2 GB", memory <= BERT_MEMORY
    )


def traffic(report: dict[str, Any], rows: int) -> Iterator[Figure]:
    yield Figure("sent for each", f"{report['bytes'] / rows / 1e6:.0f} MB")
    runs = -(-report["batches"] // report["in_flight"])
    yield Figure("rounds", str(report["rounds"] // runs))
    yield Figure("sent once, for the weights", f"{report['setup_bytes'] / 1e6:.0f} MB")


def t5(whole: bool) -> Iterator[Figure]:
    """The whole model gives logits for a target text, and its encoder the hidden states."""
    model, inputs = other_files.t5(whole)
    output, report = infer_command.infer(model, inputs)
    right = reference(model, inputs)
    if whole:
        words = right.shape[-1]
        yield from same_classes(output.reshape(-1, words), right.reshape(-1, words), LOGIT_ERROR)
    else:
        yield from agreement(output, right)
    yield from traffic(report, len(output))


def quantized(make: Callable[[], other_files.Quantized]) -> Iterator[Figure]:
    """The quantization's own error is the distance between onnxruntime's results for the files."""
    original, model, inputs = make()
    output, report = infer_command.infer(model, inputs, "--batch=1")
    right = reference(model, inputs)
    ours, own = output - right, reference(original, inputs) - right
    error, limit = (float(np.sqrt(np.square(x).mean())) for x in (ours, own))
    yield Figure("root mean square error", f"{error:.4f}", f"at most {limit:.4f}", error <= limit)
    yield Figure("largest error, and its own", f"{np.abs(ours).max():.3f}, {np.abs(own).max():.3f}")
    yield from traffic(report, len(output))
    _, usual = infer_command.infer(original, inputs, "--batch=1")
    for figure in traffic(usual, len(output)):
        yield figure._replace(what=f"unquantized: {figure.what}")


def exactly(model: Path, inputs: dict[str, np.ndarray]) -> Generator[Figure, None, np.ndarray]:
    """Exact rounding beside plaintext mode and beside the default. It returns its output."""
    plain, _ = infer_command.infer(model, inputs, "--rounding", "exact", "--mode", "plain")
    _, usual = infer_command.infer(model, inputs)
    output, exact = infer_command.infer(model, inputs, "--rounding", "exact")
    same = int((output == plain).sum())
    yield Figure("same as in plaintext mode", f"{same} of {plain.size}", "all", same == plain.size)
    growth, target = exact["bytes"] / usual["bytes"], f"at most {EXACT_GROWTH}"
    yield Figure("times the default's bytes", f"{growth:.2f}", target, growth <= EXACT_GROWTH)
    yield Figure("sent for each", f"{exact['bytes'] / len(output) / 1e6:.0f} MB")
    rounds = [report["rounds"] // report["batches"] for report in (exact, usual)]
    yield Figure("rounds, and the default's", f"{rounds[0]}, {rounds[1]}")
    yield Figure("times the default's time", f"{exact['seconds'] / usual['seconds']:.2f}")
    return output


def bert_exact() -> Iterator[Figure]:
    model, inputs = path_of(BERT, True), samples.bert_inputs()
    export.text_encoder(BERT, BERT_TOKENS, model, True)
    hidden = yield from exactly(model, inputs)
    yield from agreement(hidden, reference(model, inputs))


def resnet_exact(name: str) -> Iterator[Figure]:
    model, inputs = path_of(name, True), {"pixels": prepare.pixels_of(samples.PHOTOS)}
    export.image_classifier(name, model, True)
    logits = yield from exactly(model, inputs)
    error = float(np.abs(logits - reference(model, inputs)).max())
    limit = f"at most {LOGIT_ERROR}"
    yield Figure("largest error of a logit", f"{error:.4f}", limit, error <= LOGIT_ERROR)


def guard_cost(model: Path, inputs: dict[str, np.ndarray]) -> Iterator[Figure]:
    on, off = timing.in_turns(model, inputs, [timing.Variant(), timing.Variant(["--no-guard"])])
    for what, growth in [("bytes", on.bytes / off.bytes), ("time", on.seconds / off.seconds)]:
        target = f"at most {GUARD_GROWTH}"
        yield Figure(f"{what}, over that without", f"{growth:.3f}", target, growth <= GUARD_GROWTH)
    more = on.rounds - off.rounds
    yield Figure("more rounds", str(more), f"at most {GUARD_ROUNDS}", more <= GUARD_ROUNDS)


def calibrated(
    model: Path, sample: dict[str, np.ndarray], inputs: dict[str, np.ndarray], most_bytes: float
) -> Generator[Figure, None, np.ndarray]:
    """Calibrates on the sample and runs the inputs, with the guard. It returns their output."""
    with tempfile.TemporaryDirectory() as folder:
        formats = f"{folder}/formats.json"
        given = infer_command.input_options(sample, folder)
        private.run([infer_command.TREFOIL, "calibrate", model, *given, "--save", formats])
        variants = [timing.Variant(["--formats", formats]), timing.Variant()]
        if baseline := os.environ.get("TREFOIL_BASELINE"):
            variants.append(timing.Variant(program=Path(baseline)))
        narrow, usual, *old = timing.in_turns(model, inputs, variants)
    target = f"at most {most_bytes / 1e6:.0f} MB"
    sent = f"{narrow.bytes / 1e6:.0f} MB"
    yield Figure("sent for each", sent, target, narrow.bytes <= most_bytes)
    yield Figure("rounds, and the default's", f"{narrow.rounds}, {usual.rounds}")
    yield Figure("seconds, and the default's", f"{narrow.seconds:.3f}, {usual.seconds:.3f}")
    if old:
        part, target = narrow.seconds / old[0].seconds, f"at most {CALIBRATED_TIME}"
        yield Figure("time, over the baseline's", f"{part:.2f}", target, part <= CALIBRATED_TIME)
    return narrow.output


def bert_guard() -> Iterator[Figure]:
    model = path_of(BERT, True)
    export.text_encoder(BERT, BERT_TOKENS, model, True)
    return guard_cost(model, samples.bert_inputs())


def bert_calibrated() -> Iterator[Figure]:
    model, inputs = path_of(BERT, True), samples.bert_inputs()
    export.text_encoder(BERT, BERT_TOKENS, model, True)
    hidden = yield from calibrated(model, samples.bert_inputs(30), inputs, CALIBRATED_BERT_BYTES)
    yield from agreement(hidden, reference(model, inputs))


def resnet_guard(name: str) -> Iterator[Figure]:
    model = path_of(name, True)
    export.image_classifier(name, model, True)
    return guard_cost(model, {"pixels": prepare.pixels_of(samples.PHOTOS)})


def resnet_calibrated(name: str) -> Iterator[Figure]:
    model, inputs = path_of(name, True), {"pixels": prepare.pixels_of(samples.PHOTOS)}
    export.image_classifier(name, model, True)
    sample = {"pixels": prepare.pixels_of(samples.CALIBRATION_PHOTOS)}
    logits = yield from calibrated(model, sample, inputs, CALIBRATED_RESNET_BYTES)
    yield from same_classes(logits, reference(model, inputs), LOGIT_ERROR)


CASES: dict[str, Callable[[], Iterator[Figure]]] = {
    "resnet18": partial(resnet, "timm/resnet18.a1_in1k"),
    "resnet18-torchscript": partial(resnet, "timm/resnet18.a1_in1k", dynamo=False),
    "resnet18-exact": partial(resnet_exact, "timm/resnet18.a1_in1k"),
    "resnet18-guard": partial(resnet_guard, "timm/resnet18.a1_in1k"),
    "resnet18-calibrated": partial(resnet_calibrated, "timm/resnet18.a1_in1k"),
    "resnet50": partial(resnet, "microsoft/resnet-50"),
    "bert": bert,
    "bert-torchscript": partial(bert, dynamo=False),
    "bert-exact": bert_exact,
    "bert-guard": bert_guard,
    "bert-calibrated": bert_calibrated,
    "t5-encoder": partial(t5, whole=False),
    "t5": partial(t5, whole=True),
    "minilm-quantized": partial(quantized, other_files.minilm),
    "resnet18-qdq": partial(quantized, partial(other_files.resnet18, "QDQ")),
    "resnet18-qoperator": partial(quantized, partial(other_files.resnet18, "QOperator")),
    "distilbert": distilbert,
    "gpt2": partial(generation.same_tokens, generation.GPT2),
    "smollm2": partial(generation.same_tokens, generation.SMOLLM2),
    "smollm2-speed": generation.speed,
    "smollm2-link": generation.speed_behind_link,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    cases = parser.parse_args().cases or list(CASES)
    if unknown := [case for case in cases if case not in CASES]:
        parser.error(f"there is no case {unknown[0]}")
    missed = []
    for case in cases:
        print(case, flush=True)
        for figure in CASES[case]():
            verdict = f"{figure.target}: {'met' if figure.met else 'MISSED'}" * bool(figure.target)
            print(f"  {figure.what:<34} {figure.measured:>12}   {verdict}".rstrip(), flush=True)
            if not figure.met:
                missed.append(f"{case}: {figure.what}")
    if missed:
        raise SystemExit(f"Missed: {'; '.join(missed)}")


if __name__ == "__main__":
    main()
