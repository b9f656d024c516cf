"""Exports the small models under fixtures/, with onnxruntime's outputs.

Usage: make_fixtures.py [NAME...]. It needs torch, onnxscript, transformers, scikit-learn, skl2onnx,
keras, tensorflow, tf2onnx and onnxruntime. Beside each NAME.onnx it writes NAME.pb, a graph whose
initializers are the model's inputs and then its expected outputs.
"""

import sys
from pathlib import Path
from typing import Any

import keras
import numpy as np
import onnx
import onnxruntime
import skl2onnx
import torch
import transformers
from sklearn import linear_model, neural_network, pipeline, preprocessing, svm
from torch import nn
from torch.nn import functional

FOLDER = Path(__file__).parent / "fixtures"


class Lambda(nn.Module):
    """A function of some layers and the inputs."""

    def __init__(self, function: Any, *layers: nn.Module) -> None:
        super().__init__()
        self.function = function
        self.layers = nn.ModuleList(layers)

    def forward(self, *inputs: torch.Tensor) -> Any:
        return self.function(*self.layers, *inputs)


def each(*layers: nn.Module) -> nn.Module:
    """Applies every layer to the one input."""
    return Lambda(lambda *args: tuple(layer(args[-1]) for layer in args[:-1]), *layers)


def tokens() -> list[torch.Tensor]:
    return [torch.randint(0, 11, (2, 5)), torch.tensor([[1, 1, 1, 1, 1], [1, 1, 1, 0, 0]])]


def language_model(model: nn.Module) -> Any:
    return Lambda(lambda m, ids, mask: m(input_ids=ids, attention_mask=mask)[0], model), tokens()


def bert(attention: str) -> Any:
    config = transformers.BertConfig(
        vocab_size=11,
        hidden_size=8,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=8,
        max_position_embeddings=8,
        attn_implementation=attention,
    )
    return language_model(transformers.BertModel(config, add_pooling_layer=False))


def distilbert() -> Any:
    config = transformers.DistilBertConfig(
        vocab_size=11, dim=8, n_layers=1, n_heads=2, hidden_dim=8, max_position_embeddings=8
    )
    return language_model(transformers.DistilBertForSequenceClassification(config))


def gpt2(attention: str) -> Any:
    config = transformers.GPT2Config(
        vocab_size=11,
        n_embd=8,
        n_layer=1,
        n_head=2,
        n_inner=8,
        n_positions=8,
        bos_token_id=0,
        eos_token_id=0,
        use_cache=False,
        attn_implementation=attention,
    )
    return language_model(transformers.GPT2LMHeadModel(config))


def llama() -> Any:
    config = transformers.LlamaConfig(
        vocab_size=11,
        hidden_size=8,
        intermediate_size=8,
        num_hidden_layers=1,
        num_attention_heads=2,
        num_key_value_heads=1,
        use_cache=False,
    )
    model, inputs = language_model(transformers.LlamaForCausalLM(config))
    return model, [x[1:] for x in inputs]


def resnet() -> Any:
    config = transformers.ResNetConfig(
        embedding_size=4, hidden_sizes=[4, 8], depths=[1, 1], num_labels=3
    )
    model = transformers.ResNetForImageClassification(config)
    return Lambda(lambda m, x: m(x)[0], model), [torch.randn(2, 3, 16, 16)]


def activations() -> Any:
    layers = [nn.ReLU6(), nn.LeakyReLU(0.2), nn.PReLU(4), nn.ELU(), nn.SELU(), nn.CELU(0.5)]
    layers += [nn.GELU(), nn.GELU("tanh"), nn.SiLU(), nn.Mish(), nn.Softplus(2), nn.Softsign()]
    layers += [nn.Hardtanh(), nn.Hardsigmoid(), nn.Hardswish(), nn.Hardshrink(), nn.Softshrink()]
    layers += [nn.Tanhshrink(), nn.LogSigmoid(), nn.GLU(), nn.Softmin(1)]
    layers += [nn.LogSoftmax(1), nn.Dropout(), nn.Identity()]
    return each(*layers), [3 * torch.randn(2, 4)]


def norms() -> Any:
    layers = [nn.BatchNorm2d(4), nn.InstanceNorm2d(4, affine=True), nn.GroupNorm(2, 4)]
    layers += [nn.LayerNorm([3, 2]), nn.LocalResponseNorm(3)]
    return each(*layers, Lambda(functional.normalize)), [torch.randn(2, 4, 3, 2)]


def windows(rank: int) -> Any:
    def layer(name: str, *args: Any, **options: Any) -> Any:
        return getattr(nn, f"{name}{rank}d")(*args, **options)

    modes = ["zeros", "reflect", "replicate", "circular"]
    layers = [layer("Conv", 2, 2, 2, stride=2, padding=1, padding_mode=mode) for mode in modes]
    layers += [
        layer("Conv", 2, 2, 2, padding="same"),
        layer("Conv", 2, 2, 2, dilation=2, groups=2),
        layer("ConvTranspose", 2, 1, 2, stride=2, padding=1, output_padding=1),
        layer("MaxPool", 3, stride=2, ceil_mode=True),
        layer("AvgPool", 3, stride=2, padding=1),
        layer("AvgPool", 3, stride=2, padding=1, count_include_pad=False),
        layer("AdaptiveAvgPool", 1),
        layer("ConstantPad", (1, -1) * rank, 0.5),
    ]
    if rank < 3:  # dynamo cannot export it in three dimensions
        layers.append(layer("AdaptiveAvgPool", 2))
    return each(*layers), [torch.randn(1, 2, *[4] * rank)]


def upsampling() -> Any:
    layers = [nn.Upsample(scale_factor=2), nn.Upsample((4, 5), mode="bilinear")]
    layers += [nn.UpsamplingBilinear2d(scale_factor=2), nn.Upsample((4, 4), mode="bicubic")]
    layers += [nn.PixelShuffle(2), nn.PixelUnshuffle(2), nn.Unfold(2), nn.Flatten()]
    return each(*layers), [torch.randn(1, 4, 2, 2)]


def recurrent() -> Any:
    def run(gru: Any, lstm: Any, rnn: Any, x: torch.Tensor) -> Any:
        y, (h, c) = lstm(x)
        return *gru(x), y, h, c, *rnn(x)

    gru = nn.GRU(2, 3, bidirectional=True, batch_first=True)
    layers = gru, nn.LSTM(2, 2, num_layers=2), nn.RNN(2, 3, nonlinearity="relu")
    return Lambda(run, *layers), [torch.randn(3, 2, 2)]


def encoder() -> Any:
    def run(layer: Any, x: torch.Tensor, padding: torch.Tensor) -> Any:
        causal = torch.ones(3, 3, dtype=torch.bool).triu(1)
        return layer(x, src_mask=causal, src_key_padding_mask=padding)

    layer = nn.TransformerEncoderLayer(4, 2, 4, batch_first=True)
    padding = torch.tensor([[False, False, False], [False, False, True]])
    return Lambda(run, layer), [torch.randn(2, 3, 4), padding]


def masks() -> Any:
    """The ways in which models have spelled a masked softmax."""

    def run(x: torch.Tensor, mask: torch.Tensor) -> Any:
        lowest, keep = torch.finfo(torch.float32).min, mask[:, None, :]
        causal = torch.full((5, 5), float("-inf")).triu(1)
        inverse = 1.0 - keep.float()
        return tuple(
            scores.softmax(-1)
            for scores in [
                x + inverse * -1e4,
                x / 8 + inverse * lowest,
                x.masked_fill(keep == 0, float("-inf")),
                x + inverse.masked_fill(inverse.bool(), lowest),
                torch.where(causal == 0, x, lowest) + inverse * lowest,
                x.masked_fill(keep == 0, -1e9) * 0.5 + causal,
            ]
        )

    return Lambda(run), [torch.randn(2, 5, 5), tokens()[1]]


def half() -> Any:
    return nn.Sequential(nn.Linear(3, 2), nn.ReLU()).half(), [torch.randn(2, 3).half()]


# Each case's opsets for TorchScript and for dynamo; None is the exporter's default.
TORCH: dict[str, tuple[Any, list[int | None], list[int | None]]] = {
    "bert": (lambda: bert("sdpa"), [14], [None, 23]),
    "bert_eager": (lambda: bert("eager"), [14], []),
    "distilbert": (distilbert, [None], [None]),
    "gpt2": (lambda: gpt2("sdpa"), [14], [None, 23]),
    "gpt2_eager": (lambda: gpt2("eager"), [17], []),
    "llama": (llama, [17], [23]),
    "resnet": (resnet, [11], [None]),
    "activations": (activations, [12, None], [None]),
    "norms": (norms, [14], [None, 23]),
    "rms_norm": (lambda: (nn.RMSNorm(4), [torch.randn(2, 4)]), [], [None, 23]),
    "windows1": (lambda: windows(1), [11], [None]),
    "windows2": (lambda: windows(2), [13], [None]),
    "windows3": (lambda: windows(3), [None], [None]),
    "upsampling": (upsampling, [11], [None]),
    "recurrent": (recurrent, [11], [None]),
    "encoder": (encoder, [14], [None]),
    "masks": (masks, [14], [None]),
    "half": (half, [None], [None]),
}


def shorten_names(graph: onnx.GraphProto, names: dict[str, str]) -> None:
    """Names are most of a tiny model's bytes."""
    for node in graph.node:
        node.ClearField("name")
        for attribute in node.attribute:
            if attribute.HasField("g"):
                attribute.g.ClearField("value_info")
                for value in [*attribute.g.input, *attribute.g.initializer]:
                    value.name = names.setdefault(value.name, f"v{len(names)}")
                shorten_names(attribute.g, names)
        node.input[:] = [names.get(name, name) for name in node.input]
        node.output[:] = [names.setdefault(name, f"v{len(names)}") for name in node.output]
    for output in graph.output:
        output.name = names.get(output.name, output.name)


def save(name: str, model: onnx.ModelProto, inputs: list[Any]) -> None:
    """Writes the model, without the notes that name source files, and its test data."""
    graph = model.graph
    for item in [graph, *graph.node, *graph.input, *graph.output, *graph.initializer]:
        item.ClearField("metadata_props")
        item.ClearField("doc_string")
    graph.ClearField("value_info")
    shorten_names(graph, {"": ""} | {output.name: output.name for output in graph.output})
    onnx.save(model, FOLDER / f"{name}.onnx")
    session = onnxruntime.InferenceSession(model.SerializeToString())
    outputs = session.run(None, {v.name: x for v, x in zip(graph.input, inputs, strict=True)})
    rows = [
        np.array([list(row.values()) for row in y]) if isinstance(y, list) else y for y in outputs
    ]
    data = onnx.GraphProto(initializer=[onnx.numpy_helper.from_array(x) for x in inputs + rows])
    (FOLDER / f"{name}.pb").write_bytes(data.SerializeToString())


def export_torch(name: str) -> None:
    make, script_opsets, dynamo_opsets = TORCH[name]
    torch.manual_seed(1)
    model, inputs = make()
    for key, value in model.eval().state_dict().items():
        if value.is_floating_point():
            value.uniform_(0.5 if "running_var" in key else -1, 1)
    names = [f"input{i}" for i in range(len(inputs))]
    dynamic = {0: "batch", 1: "sequence"} if inputs[0].shape == (2, 5) else {}
    path = FOLDER / "draft.onnx"
    for dynamo, opset in [(False, o) for o in script_opsets] + [(True, o) for o in dynamo_opsets]:
        options: dict[str, Any] = {"dynamo": dynamo, "opset_version": opset, "input_names": names}
        if dynamo:
            options |= {"external_data": False, "verbose": False}
            options["dynamic_shapes"] = ((dynamic,) * len(inputs),) if dynamic else None
        else:
            options["dynamic_axes"] = dict.fromkeys(names, dynamic)
        torch.onnx.export(model, tuple(inputs), path, **options)
        exported = onnx.load(path)
        path.unlink()
        version = next(o.version for o in exported.opset_import if not o.domain)
        exporter = "dynamo" if dynamo else "script"
        save(f"{name}_{exporter}{version}", exported, [x.numpy() for x in inputs])


def export_sklearn() -> None:
    random = np.random.default_rng(1)
    x = random.normal(2, 3, (60, 3)).astype(np.float32)
    score = x @ [1, -1, 0.5]
    two, three = (score > 1).astype(np.int64), np.digitize(score, [-1, 3]) * 10 + 5
    mlp: dict[str, Any] = {"hidden_layer_sizes": [4], "solver": "lbfgs", "random_state": 1}
    scaled = preprocessing.StandardScaler
    cases = {
        "logistic": ([scaled(), linear_model.LogisticRegression()], three),
        "logistic_binary": ([preprocessing.MinMaxScaler(), linear_model.LogisticRegression()], two),
        "ridge": ([preprocessing.Normalizer(), linear_model.Ridge()], np.c_[score, two]),
        "ridge_classifier": ([linear_model.RidgeClassifier()], two),
        "sgd": ([scaled(), linear_model.SGDClassifier("log_loss", random_state=1)], three),
        "svc": ([svm.LinearSVC()], three),
        "svc_binary": ([svm.LinearSVC()], two),
        "mlp": ([scaled(), neural_network.MLPClassifier(alpha=1, **mlp)], three),
        "mlp_binary": ([preprocessing.Binarizer(), neural_network.MLPClassifier(**mlp)], two),
        "mlp_regressor": ([neural_network.MLPRegressor(activation="tanh", **mlp)], score),
    }
    for name, (steps, y) in cases.items():
        model = (pipeline.make_pipeline(*steps) if steps[1:] else steps[0]).fit(x, y)
        save(f"sklearn_{name}", skl2onnx.to_onnx(model, x[:1], name=name), [x[:6]])


def export_keras() -> None:
    """Keras writes each recurrent layer as a Loop."""
    keras.utils.set_random_seed(1)
    layers = keras.layers
    x = np.random.default_rng(1).uniform(-1, 1, (2, 3, 2)).astype(np.float32)
    x[0, 2] = 0
    ids = np.array([[1, 2, 0], [0, 4, 3]], np.int32)
    both_ways = layers.Bidirectional(layers.SimpleRNN(2, return_sequences=True))
    cases = {
        "gru": ([layers.GRU(2), layers.Dense(2)], x),
        "masked_lstm": ([layers.Embedding(5, 2, mask_zero=True), layers.LSTM(2)], ids),
        "masked_bidirectional": ([layers.Masking(), both_ways], x),
    }
    path = FOLDER / "draft.onnx"
    for name, (steps, data) in cases.items():
        model = keras.Sequential([keras.Input((None, *data.shape[2:]), dtype=data.dtype), *steps])
        model.set_weights([np.random.uniform(-1, 1, w.shape) for w in model.get_weights()])
        model(data)
        model.export(str(path), format="onnx")
        exported = onnx.load(path)
        path.unlink()
        save(f"keras_{name}", exported, [data])


if __name__ == "__main__":
    for case in sys.argv[1:] or [*TORCH, "sklearn", "keras"]:
        if case == "sklearn":
            export_sklearn()
        elif case == "keras":
            export_keras()
        else:
            export_torch(case)
