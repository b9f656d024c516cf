"""A PyTorch module as an ONNX file. The package imports PyTorch only here."""

import importlib
from collections.abc import Mapping
from typing import Any

from trefoil.errors import InputError


def export(module: Any, example: Any, path: str, options: Mapping[str, Any]) -> None:
    """`example` is a tensor or an array, a tuple of them, or a mapping of keyword arguments."""
    if not hasattr(module, "forward"):
        raise InputError(f"a model is a file or a PyTorch module, not {type(module).__name__}")
    if example is None:
        raise InputError("a PyTorch module needs an example of its input")
    torch = importlib.import_module("torch")
    by_name = isinstance(example, Mapping)
    given = example.values() if by_name else example if isinstance(example, tuple) else [example]
    tensors = [torch.as_tensor(one) for one in given]
    # The first dimension stays open, unless the module fixes it.
    open_axes = [{0: torch.export.Dim.AUTO} if tensor.ndim else None for tensor in tensors]
    settings: dict[str, Any] = {
        "dynamo": True,
        "verbose": False,
        "optimize": False,  # that would rename weights, merge equal ones and fold batch norms
        "dynamic_shapes": dict(zip(example, open_axes, strict=True)) if by_name else open_axes,
    }
    if by_name:
        settings["kwargs"] = dict(zip(example, tensors, strict=True))
    torch.onnx.export(module, () if by_name else tuple(tensors), path, **settings | dict(options))
