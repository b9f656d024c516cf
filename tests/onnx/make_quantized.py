"""Writes the small models under quantized/, as onnxruntime's quantizer makes them.

It needs torch and onnxruntime. Beside each NAME.onnx is NAME.pb, a graph whose initializers are the
model's input, onnxruntime's output for it, and onnxruntime's output for the unquantized model.
"""

import tempfile
from pathlib import Path
from typing import Any

import onnx
import onnxruntime
import torch
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType
from torch import nn
from torch.nn import functional

FOLDER = Path(__file__).parent / "quantized"


class Cnn(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.first = nn.Conv2d(2, 4, 3, padding=1)
        self.grouped = nn.Conv2d(4, 4, 3, groups=2)
        self.last = nn.Linear(8, 8)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = functional.max_pool2d(functional.relu6(4 * self.first(x)), 2)
        y = functional.leaky_relu(self.grouped(functional.pad(x, (1, 1, 1, 1))) + x, 0.2)
        x = functional.avg_pool2d(torch.cat([y * torch.sigmoid(x), x], 1), 2, 1)
        return self.last(functional.adaptive_avg_pool2d(x, 1).flatten(1))


def mlp() -> nn.Module:
    hidden = [nn.Linear(12, 16), nn.ReLU(), nn.Linear(16, 16, bias=False), nn.ReLU()]
    return nn.Sequential(*hidden, nn.Linear(16, 8), nn.Softmax(-1))


class Batches(quantization.CalibrationDataReader):
    def __init__(self, data: torch.Tensor) -> None:
        self.feeds = iter([{"x": data.numpy()}])

    def get_next(self) -> Any:
        return next(self.feeds, None)


UNSIGNED = {"activation_type": QuantType.QUInt8}
STATIC: dict[str, dict[str, Any]] = {
    "qdq": {},
    "qdq_channels": {"per_channel": True, **UNSIGNED},
    "qdq_float_weights": {"extra_options": {"AddQDQPairToWeight": True}},
    "qoperator": {"quant_format": QuantFormat.QOperator, **UNSIGNED},
    "qoperator_channels": {"quant_format": QuantFormat.QOperator, "per_channel": True},
}
DYNAMIC: dict[str, dict[str, Any]] = {
    "dynamic": {"weight_type": QuantType.QUInt8},
    "dynamic_channels": {"per_channel": True},
}


def output_of(path: Path, x: torch.Tensor) -> Any:
    """With no fusion, whose int8 kernels may saturate on processors without VNNI."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.add_session_config_entry("session.x64quantprecision", "1")
    return onnxruntime.InferenceSession(path, options).run(None, {"x": x.numpy()})[0]


def write(name: str, model: nn.Module, shape: tuple[int, ...], folder: Path) -> None:
    for key, value in model.eval().state_dict().items():
        value.normal_(0, value[0].numel() ** -0.5 if "weight" in key else 0.3)
    sample, x = torch.randn(256, *shape), torch.randn(16, *shape)
    original = folder / f"{name}.onnx"
    names: dict[str, Any] = {"input_names": ["x"], "dynamic_axes": {"x": {0: "batch"}}}
    torch.onnx.export(model, (x,), original, dynamo=False, opset_version=17, **names)
    quantization.quant_pre_process(original, original, skip_symbolic_shape=True)
    for form, options in (STATIC | DYNAMIC).items():
        path = FOLDER / f"{name}_{form}.onnx"
        if form in STATIC:
            quantization.quantize_static(original, path, Batches(sample), **options)
        else:
            quantization.quantize_dynamic(original, path, **options)
        quantized = onnx.load(path)
        quantized.graph.ClearField("value_info")
        onnx.save(quantized, path)
        arrays = [x.numpy(), output_of(path, x), output_of(original, x)]
        data = onnx.GraphProto(initializer=[onnx.numpy_helper.from_array(a) for a in arrays])
        path.with_suffix(".pb").write_bytes(data.SerializeToString())


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    torch.manual_seed(1)
    with tempfile.TemporaryDirectory() as scratch:
        write("cnn", Cnn(), (2, 6, 6), Path(scratch))
        write("mlp", mlp(), (12,), Path(scratch))
