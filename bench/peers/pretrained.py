"""ResNet-18 and BERT-base: their files, inputs and weights, and onnxruntime's answers."""

from pathlib import Path

import numpy as np
import onnxruntime
from cases import Arrays, Problem, laid_out

import onnx

TOKENS = 128
ENCODER_LAYER = [
    *("w_q", "b_q", "w_k", "b_k", "w_v", "b_v", "w_out", "b_out", "gain1", "bias1"),
    *("w_up", "b_up", "w_down", "b_down", "gain2", "bias2"),
]
# In the order in which each graph uses them.
WEIGHTS = {
    "resnet18": [f"{kind}{n}" for n in range(21) for kind in "wb"],
    "bert-base": [
        *("w_words", "w_types", "positions", "gain", "bias"),
        *(f"{part}.{layer}" for layer in range(12) for part in ENCODER_LAYER),
    ],
}


def model_file(case: str, folder: Path) -> Path:
    path = folder / f"{case}.onnx"
    if not path.exists():
        import export  # Only now, since PyTorch is slow to load.

        if case == "resnet18":
            export.image_classifier("timm/resnet18.a1_in1k", path)
        else:
            export.text_encoder("google-bert/bert-base-uncased", TOKENS, path)
    return path


def inputs_of(case: str) -> Arrays:
    """Random, since no system's time depends on them. The text ends in eight tokens of padding."""
    random = np.random.default_rng(0)
    if case == "resnet18":
        return {"pixels": random.standard_normal((1, 3, 224, 224), np.float32)}
    ids = np.array([[101, *random.integers(2000, 30000, TOKENS - 10), 102, *[0] * 8]])
    return {"input_ids": ids, "attention_mask": np.sign(ids), "token_type_ids": 0 * ids}


def problem_of(case: str, model: Path, inputs: Arrays) -> Problem:
    expected = onnxruntime.InferenceSession(model).run(None, inputs)[0]
    graph = onnx.load(model).graph
    stored = {t.name: t for t in graph.initializer if t.dims and t.data_type == t.FLOAT}
    used = dict.fromkeys(name for node in graph.node for name in node.input if name in stored)
    arrays = {
        name: onnx.numpy_helper.to_array(stored[key])
        for name, key in zip(WEIGHTS[case], used, strict=True)
    }
    if case == "resnet18":
        arrays |= {"w20": arrays["w20"].T, **inputs}
    else:
        arrays["positions"] = arrays["positions"][:TOKENS]
        arrays |= {name: rows[0] for name, rows in inputs.items()}
    return Problem({name: laid_out(name, value) for name, value in arrays.items()}, expected)
