"""ResNet-18 and BERT-base: their files, inputs and weights, and onnxruntime's answers."""

from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import private
from cases import Arrays, laid_out

NAMES = {"resnet18": "timm/resnet18.a1_in1k", "bert-base": "google-bert/bert-base-uncased"}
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
    return folder / private.model_path(NAMES[case]).name


def real_data_file(case: str, role: str, cache: Path) -> Path:
    """The model is calibrated on the role "sample", and then runs on "inputs"."""
    return cache / f"{case}.{role}.npz"


def fetch_model(case: str, folder: Path) -> None:
    path = model_file(case, folder)
    if path.exists():
        return
    import export  # Only now, since PyTorch is slow to load.

    if case == "resnet18":
        export.image_classifier(NAMES[case], path)
    else:
        export.text_encoder(NAMES[case], TOKENS, path)


def fetch_real_data(case: str, cache: Path) -> None:
    """The photos and texts of bench/models. Formats, unlike times, depend on the data."""
    if real_data_file(case, "inputs", cache).exists():
        return
    import prepare  # Only now, as above.
    import samples

    if case == "resnet18":
        sample = {"pixels": prepare.pixels_of(samples.CALIBRATION_PHOTOS)}
        inputs = {"pixels": prepare.pixels_of(samples.PHOTOS[:1])}
    else:
        sample = samples.bert_inputs(30)
        inputs = {name: rows[:1] for name, rows in samples.bert_inputs().items()}
    for role, arrays in (("sample", sample), ("inputs", inputs)):
        np.savez(cache / "draft.npz", **arrays)
        (cache / "draft.npz").rename(real_data_file(case, role, cache))


def inputs_of(case: str) -> Arrays:
    """Random, since no system's time depends on them. The text ends in eight tokens of padding."""
    random = np.random.default_rng(0)
    if case == "resnet18":
        return {"pixels": random.standard_normal((1, 3, 224, 224), np.float32)}
    ids = np.array([[101, *random.integers(2000, 30000, TOKENS - 10), 102, *[0] * 8]])
    return {"input_ids": ids, "attention_mask": np.sign(ids), "token_type_ids": 0 * ids}


def save_embedding(bert: Path, path: Path) -> None:
    """A model that only looks up the words."""
    graph = onnx.load(bert).graph
    (lookup,) = (n for n in graph.node if n.op_type == "Gather" and n.input[1] == "input_ids")
    (table,) = (t for t in graph.initializer if t.name == lookup.input[0])
    (ids,) = (value for value in graph.input if value.name == "input_ids")
    rows = onnx.helper.make_tensor_value_info(lookup.output[0], table.FLOAT, None)
    part = onnx.helper.make_graph([lookup], "embedding", [ids], [rows], [table])
    opsets = [onnx.helper.make_opsetid("", 17)]
    onnx.save(onnx.helper.make_model_gen_version(part, opset_imports=opsets), path)


def answer(model: Path, inputs: Arrays) -> np.ndarray:
    return onnxruntime.InferenceSession(model).run(None, inputs)[0]


def secrets_of(case: str, model: Path) -> Arrays:
    """The weights and inputs, as the peers take them."""
    inputs = inputs_of(case)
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
    return {name: laid_out(name, value) for name, value in arrays.items()}
