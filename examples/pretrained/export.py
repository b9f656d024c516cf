"""Fetches models from Hugging Face by name, and exports them to ONNX with their layers unchanged.

Each function writes `path` unless it exists. `dynamo` chooses between PyTorch's two exporters.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import timm
import torch
import transformers

TEXT_INPUTS = ["input_ids", "attention_mask", "token_type_ids"]
# The default attention is exported with its scale as a vector of one, which counts as a weight and
# so is secret. This one has a scalar, which is public and costs less.
ATTENTION = {"attn_implementation": "eager"}


class FirstOutput(torch.nn.Module):
    """Calls a model with named inputs, and returns its logits or hidden states alone."""

    def __init__(self, model: torch.nn.Module, names: list[str]) -> None:
        super().__init__()
        self.model = model
        self.names = names

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        return self.model(**dict(zip(self.names, inputs, strict=True)))[0]


def write(
    model: torch.nn.Module,
    inputs: dict[str, torch.Tensor],
    outputs: list[str],
    path: Path,
    dynamo: bool,
    **options: object,
) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder, torch.no_grad():
        draft = Path(folder) / path.name
        torch.onnx.export(
            model.eval(),
            tuple(inputs.values()),
            draft,
            input_names=list(inputs),
            output_names=outputs,
            dynamo=dynamo,
            verbose=False,
            **options,
        )
        # The external data goes first, so that the model's file never lacks it.
        for file in sorted(Path(folder).iterdir(), key=lambda file: file == draft):
            file.replace(path.parent / file.name)


def image_classifier(name: str, path: Path, dynamo: bool = True) -> None:
    """One image of 224 x 224 `pixels` gives `logits`."""
    if path.exists():
        return
    if name.startswith("timm/"):
        model = timm.create_model(f"hf_hub:{name}", pretrained=True)
    else:
        classifier = transformers.AutoModelForImageClassification.from_pretrained(name)
        model = FirstOutput(classifier, ["pixel_values"])
    write(model, {"pixels": torch.zeros(1, 3, 224, 224)}, ["logits"], path, dynamo)


def text_inputs(names: list[str], batch: int, tokens: int) -> dict[str, torch.Tensor]:
    """The mask has padding, so that the exporter cannot leave it out."""
    inputs = {name: torch.ones(batch, tokens, dtype=torch.int64) for name in names}
    inputs["attention_mask"][:, -1] = 0
    return inputs


def text_classifier(name: str, path: Path, dynamo: bool = True) -> None:
    """`input_ids` and `attention_mask`, of any batch size and length, give `logits`."""
    if path.exists():
        return
    names = TEXT_INPUTS[:2]
    model = FirstOutput(
        transformers.AutoModelForSequenceClassification.from_pretrained(name, **ATTENTION), names
    )
    axes = {0: "batch", 1: "tokens"}
    dynamic: dict[str, object] = (
        {"dynamic_shapes": ((axes, axes),)}
        if dynamo
        else {"dynamic_axes": dict.fromkeys(names, axes) | {"logits": {0: "batch"}}}
    )
    write(model, text_inputs(names, 2, 16), ["logits"], path, dynamo, **dynamic)


def text_encoder(name: str, tokens: int, path: Path, dynamo: bool = True) -> None:
    """One text of `tokens` tokens gives its `hidden` states."""
    if path.exists():
        return
    model = FirstOutput(transformers.AutoModel.from_pretrained(name, **ATTENTION), TEXT_INPUTS)
    write(model, text_inputs(TEXT_INPUTS, 1, tokens), ["hidden"], path, dynamo)


def decoder(name: str, path: Path) -> None:
    """By Hugging Face's own exporter. Its folder becomes that of `path`, and has the tokenizer."""
    if path.exists():
        return
    print(f"Exporting {name} to {path.parent}", file=sys.stderr)
    path.parents[1].mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parents[1]) as folder:
        draft = Path(folder, "draft")
        command = [sys.executable, "-m", "optimum.commands.optimum_cli", "export", "onnx"]
        options = ["--task", "text-generation-with-past", "--model", name, str(draft)]
        finished = subprocess.run([*command, *options], capture_output=True, text=True)
        if finished.returncode:
            raise SystemExit(f"{finished.stderr}Cannot export {name}.")
        draft.rename(path.parent)
