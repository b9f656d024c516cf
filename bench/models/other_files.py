"""Models that the examples do not export, with data for them: T5, and quantized files."""

import shutil
import tempfile
from pathlib import Path
from typing import NamedTuple

import export
import huggingface_hub
import numpy as np
import prepare
import private
import samples
import torch
import transformers
from onnxruntime import quantization

T5, MINILM, RESNET = "google-t5/t5-small", "Xenova/all-MiniLM-L6-v2", "timm/resnet18.a1_in1k"
TEXTS, TOKENS, TARGET_TOKENS = 4, 32, 16


class Quantized(NamedTuple):
    original: Path
    model: Path
    inputs: dict[str, np.ndarray]


def tokens_of(model: str, texts: list[str], names: list[str]) -> dict[str, np.ndarray]:
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    encoded = tokenizer(texts, padding="max_length", truncation=True, max_length=TOKENS)
    return {name: np.array(encoded[name]) for name in names}


def t5(whole: bool) -> tuple[Path, dict[str, np.ndarray]]:
    """The default exporter's file for one text. The decoder is given the model's translation."""
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(T5, use_cache=False).eval()
    texts = [f"translate English to German: {text}" for text in samples.quotations()[:TEXTS]]
    inputs = tokens_of(T5, texts, export.TEXT_INPUTS[:2])
    example = export.text_inputs(list(inputs), 1, TOKENS)
    if whole:
        given = {name: torch.from_numpy(values) for name, values in inputs.items()}
        targets = model.generate(**given, min_length=TARGET_TOKENS, max_length=TARGET_TOKENS)
        inputs["decoder_input_ids"], example["decoder_input_ids"] = targets.numpy(), targets[:1]
    path = private.model_path(T5, "" if whole else "-encoder")
    if not path.exists():
        part = export.FirstOutput(model if whole else model.encoder, list(inputs))
        export.write(part, example, ["output"], path, dynamo=True)
    return path, inputs


def minilm() -> Quantized:
    """Its publisher's two files. The quantized one is dynamic, with a scale for each column."""
    paths = []
    for variant in ("", "_quantized"):
        paths.append(private.model_path(MINILM, variant))
        paths[-1].parent.mkdir(parents=True, exist_ok=True)
        fetched = huggingface_hub.hf_hub_download(MINILM, f"onnx/model{variant}.onnx")
        shutil.copyfile(fetched, paths[-1])
    texts = samples.quotations()[:TEXTS]
    return Quantized(paths[0], paths[1], tokens_of(MINILM, texts, export.TEXT_INPUTS))


class Photos(quantization.CalibrationDataReader):
    def __init__(self) -> None:
        self.pixels = iter(prepare.pixels_of(samples.CALIBRATION_PHOTOS))

    def get_next(self) -> dict[str, np.ndarray] | None:
        pixels = next(self.pixels, None)
        return None if pixels is None else {"pixels": pixels[None]}


def resnet18(form: str) -> Quantized:
    """Quantized here, with a scale for each filter. Weights of 7 bits keep onnxruntime's kernels
    from saturating on processors without VNNI."""
    original, path = private.model_path(RESNET), private.model_path(RESNET, f"-{form}")
    export.image_classifier(RESNET, original)
    if not path.exists():
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            draft = Path(folder, path.name)
            quantization.quantize_static(
                original,
                draft,
                Photos(),
                quant_format=quantization.QuantFormat[form],
                activation_type=quantization.QuantType.QUInt8,
                per_channel=True,
                reduce_range=True,
            )
            draft.replace(path)
    return Quantized(original, path, {"pixels": prepare.pixels_of(samples.PHOTOS)})
