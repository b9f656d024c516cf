"""The cases as the peers compute them, written once over the few operations of `Ops`.

They take the usual short cuts: ReLU after pooling, one reciprocal a row, a written-out backward
pass, no truncation after a product with an integer, and cheap forms of exp and GELU.
Images are [batch, height, width, channels], and weights have their outputs on the first axis.
"""

import math
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

# A peer's own tensor, with `shape`, `reshape` and `transpose` as in NumPy.
Tensor = Any
Secrets = dict[str, Tensor]

LEARNING_RATE = 0.125
HEADS = 12
# Low enough to hide a token, and high enough for `exp`.
MASKED = -100.0
GELU_REACH = 3.25


class Ops(Protocol):
    def map(self, function: Callable[..., Any], *tensors: Tensor) -> Tensor:
        """Elementwise, with broadcasting. `function` may use arithmetic and the next three."""

    def maximum(self, a: Any, b: Any) -> Any: ...

    def reciprocal(self, x: Any) -> Any: ...

    def rsqrt(self, x: Any) -> Any: ...

    def row_sum(self, x: Tensor) -> Tensor:
        """Over the last axis, which stays, as in `row_max`."""

    def row_max(self, x: Tensor) -> Tensor: ...

    def dense(self, x: Tensor, w: Tensor, bias: Tensor = None) -> Tensor:
        """[M, K] and [N, K] give [M, N]. Both may have a batch axis before those."""

    def conv(self, x: Tensor, w: Tensor, bias: Tensor, stride: int, pad: int) -> Tensor: ...

    def max_pool(self, x: Tensor, size: int, stride: int, pad: int) -> Tensor:
        """Pads with zeros, which the ReLU that follows makes harmless."""

    def lookup(self, table: Tensor, ids: Tensor) -> Tensor:
        """[N, K] and M secret indices below K give [M, N]."""

    def chain(
        self, layer: Callable[[Tensor, Secrets], Tensor], x: Tensor, weights: list[Secrets]
    ) -> Tensor:
        """Applies `layer` with each set of weights in turn."""


def relu(ops: Ops, x: Tensor) -> Tensor:
    return ops.map(lambda v: ops.maximum(v, 0.0), x)


def exp(x: Any) -> Any:
    """(1 + x / 256) ^ 256, which is SPU's default. It serves from -500 to 0."""
    power = x * (1 / 256) + 1
    for _ in range(8):
        power = power * power
    return power


def softmax(ops: Ops, x: Tensor) -> Tensor:
    powers = ops.map(lambda v, most: exp(v - most), x, ops.row_max(x))
    return ops.map(lambda v, r: v * r, powers, ops.map(ops.reciprocal, ops.row_sum(powers)))


def gelu(ops: Ops, x: Any) -> Any:
    """ReLU plus a quartic in |x|: two comparisons, where the exact function takes many more."""
    grid = np.linspace(0, GELU_REACH, 256)
    rest = [-t * math.erfc(t / math.sqrt(2)) / 2 for t in grid]
    # Without a constant term, it is exactly zero beyond its reach.
    basis = np.vander(GELU_REACH - grid, 5)[:, :4]
    c4, c3, c2, c1 = np.linalg.lstsq(basis, rest, rcond=None)[0].tolist()
    positive = ops.maximum(x, 0.0)
    t = ops.maximum(x - positive - positive + GELU_REACH, 0.0)
    square = t * t
    return positive + t * c1 + square * (square * c4 + t * c3 + c2)


def row_mean(ops: Ops, x: Tensor) -> Tensor:
    """In two steps, since fixed point holds few digits of 1 / 768."""
    return ops.map(lambda total: total * (1 / 32) * (32 / x.shape[-1]), ops.row_sum(x))


def layer_norm(ops: Ops, x: Tensor, gain: Tensor, bias: Tensor) -> Tensor:
    centred = ops.map(lambda v, mean: v - mean, x, row_mean(ops, x))
    scale = ops.map(ops.rsqrt, row_mean(ops, ops.map(lambda v: v * v, centred)))
    return ops.map(lambda v, s, g, b: v * s * g + b, centred, scale, gain, bias)


def add(ops: Ops, *terms: Tensor) -> Tensor:
    return ops.map(lambda first, *rest: sum(rest, first), *terms)


def mlp(ops: Ops, s: Secrets) -> Tensor:
    x = relu(ops, ops.dense(s["x"], s["w1"], s["b1"]))
    return ops.dense(relu(ops, ops.dense(x, s["w2"], s["b2"])), s["w3"], s["b3"])


def mlp_step(ops: Ops, s: Secrets) -> list[Tensor]:
    """All the new parameters, beginning with the first layer's weights."""
    inputs, signs = [s["x"]], []
    for n in (1, 2):
        sums = ops.dense(inputs[-1], s[f"w{n}"], s[f"b{n}"])
        signs.append(ops.map(lambda v: v > 0, sums))
        inputs.append(ops.map(lambda v, sign: v * sign, sums, signs[-1]))
    chances = softmax(ops, ops.dense(inputs[-1], s["w3"], s["b3"]))
    delta = ops.map(lambda p, y: p - y, chances, s["labels"])
    rate = LEARNING_RATE / delta.shape[0]

    def descend(value: Tensor, gradient: Tensor) -> Tensor:
        return ops.map(lambda v, g: v - g * rate, value, gradient.reshape(*value.shape))

    updated: list[Tensor] = []
    for n in (3, 2, 1):
        w, columns = s[f"w{n}"], delta.transpose(1, 0)
        updated[:0] = [
            descend(w, ops.dense(columns, inputs.pop().transpose(1, 0))).transpose(1, 0),
            descend(s[f"b{n}"], ops.row_sum(columns)),
        ]
        if signs:
            back = ops.dense(delta, w.transpose(1, 0))
            delta = ops.map(lambda v, sign: v * sign, back, signs.pop())
    return updated


def lenet(ops: Ops, s: Secrets) -> Tensor:
    x = s["x"]
    for n in (1, 2):
        x = relu(ops, ops.max_pool(ops.conv(x, s[f"w{n}"], s[f"b{n}"], 1, 0), 2, 2, 0))
    x = x.transpose(0, 3, 1, 2).reshape(x.shape[0], math.prod(x.shape[1:]))
    return ops.dense(relu(ops, ops.dense(x, s["w3"], s["b3"])), s["w4"], s["b4"])


def resnet18(ops: Ops, s: Secrets) -> Tensor:
    """Its batch norms are folded into the convolutions, as in the file that Trefoil reads."""
    numbers = iter(range(20))

    def conv(x: Tensor, stride: int) -> Tensor:
        n = next(numbers)
        return ops.conv(x, s[f"w{n}"], s[f"b{n}"], stride, s[f"w{n}"].shape[1] // 2)

    x = relu(ops, ops.max_pool(conv(s["pixels"], 2), 3, 2, 1))
    for stride in (1, 1, 2, 1, 2, 1, 2, 1):
        branch = conv(relu(ops, conv(x, stride)), 1)
        shortcut = x if stride == 1 else conv(x, stride)
        x = ops.map(lambda a, b: ops.maximum(a + b, 0.0), branch, shortcut)
    features = row_mean(ops, x.reshape(49, 512).transpose(1, 0))
    return ops.dense(features.reshape(1, 512), s["w20"], s["b20"])


def bert(ops: Ops, s: Secrets) -> Tensor:
    words = ops.lookup(s["w_words"], s["input_ids"])
    x = add(ops, words, ops.lookup(s["w_types"], s["token_type_ids"]), s["positions"])
    tokens, width = x.shape
    penalty = ops.map(lambda seen: (1 - seen) * MASKED, s["attention_mask"])

    def heads(x: Tensor) -> Tensor:
        return x.reshape(tokens, HEADS, width // HEADS).transpose(1, 0, 2)

    def encode(x: Tensor, p: Secrets) -> Tensor:
        q, k, v = (ops.dense(x, p[f"w_{name}"], p[f"b_{name}"]) for name in "qkv")
        q = ops.map(lambda v: v * (width // HEADS) ** -0.5, q)
        attention = softmax(ops, add(ops, ops.dense(heads(q), heads(k)), penalty))
        mixed = ops.dense(attention, heads(v).transpose(0, 2, 1)).transpose(1, 0, 2)
        mixed = ops.dense(mixed.reshape(tokens, width), p["w_out"], p["b_out"])
        x = layer_norm(ops, add(ops, x, mixed), p["gain1"], p["bias1"])
        wide = ops.map(lambda v: gelu(ops, v), ops.dense(x, p["w_up"], p["b_up"]))
        x = add(ops, x, ops.dense(wide, p["w_down"], p["b_down"]))
        return layer_norm(ops, x, p["gain2"], p["bias2"])

    layers: dict[str, Secrets] = {}
    for name, value in s.items():
        part, _, layer = name.partition(".")
        if layer:
            layers.setdefault(layer, {})[part] = value
    return ops.chain(encode, layer_norm(ops, x, s["gain"], s["bias"]), list(layers.values()))


# The first result is checked. The others only have to be computed.
PROGRAMS: dict[str, Callable[[Ops, Secrets], list[Tensor]]] = {
    "matmul": lambda ops, s: [ops.dense(s["a"], s["w"])],
    "products": lambda ops, s: [ops.map(lambda a, b: a * b, s["a"], s["b"])],
    "relu": lambda ops, s: [relu(ops, s["x"])],
    "softmax": lambda ops, s: [softmax(ops, s["x"])],
    "lookup": lambda ops, s: [ops.dense(s["ids"], s["w"])],
    "lookup-index": lambda ops, s: [ops.lookup(s["w"], s["ids"])],
    "mlp": lambda ops, s: [mlp(ops, s)],
    "mlp-sgd": mlp_step,
    "lenet": lambda ops, s: [lenet(ops, s)],
    "resnet18": lambda ops, s: [resnet18(ops, s)],
    "bert-base": lambda ops, s: [bert(ops, s)],
}
