"""Activations, lookups, windows and losses for secret tensors.

Each is the C function trf_NAME. docs/numbers.md gives their ranges and errors.
"""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from trefoil import _convert, _native
from trefoil.errors import InputError
from trefoil.tensor import Operand, Tensor, apply, pick, runner_of, types_of

Sizes: TypeAlias = int | Sequence[int]  # one for all spatial dimensions, or one for each


def _axis(axis: int) -> int:
    return _convert.whole(axis, "the axis")


def relu(x: Tensor) -> Tensor:
    return apply("relu", [x])


def sigmoid(x: Tensor) -> Tensor:
    return apply("sigmoid", [x])


def softplus(x: Tensor) -> Tensor:
    return apply("softplus", [x])


def silu(x: Tensor) -> Tensor:
    return apply("silu", [x])


def gelu(x: Tensor) -> Tensor:
    return apply("gelu", [x])


def gelu_tanh(x: Tensor) -> Tensor:
    return apply("gelu_tanh", [x])


def erf(x: Tensor) -> Tensor:
    return apply("erf", [x])


def stop_gradient(x: Tensor) -> Tensor:
    return apply("stop_gradient", [x])


def softmax(x: Tensor, axis: int = -1) -> Tensor:
    return apply("softmax", [x], _axis(axis))


def log_softmax(x: Tensor, axis: int = -1) -> Tensor:
    return apply("log_softmax", [x], _axis(axis))


def masked_softmax(x: Operand, keep: Operand, axis: int = -1) -> Tensor:
    """Softmax over the elements where `keep` holds; the others get 0."""
    return apply("masked_softmax", [x, keep], _axis(axis))


def sample(logits: Tensor, temperature: float = 1.0, top_k: int = 0) -> Tensor:
    """An index along the last axis, from softmax(logits / temperature) over the `top_k` largest.

    A `top_k` of 0 means all. Each run draws anew, so reveal together what must fit one draw.
    """
    return apply("sample", [logits], float(temperature), _convert.whole(top_k, "top_k"))


def sort_by(x: Operand, keys: Operand, axis: int = -1, descending: bool = False) -> Tensor:
    """x in the order that sorts `keys` along their `axis`. Its shape starts with theirs."""
    return apply("sort_by", [x, keys], _axis(axis), bool(descending))


def shuffle(*tensors: Operand) -> tuple[Tensor, ...]:
    """Each tensor with its rows in the same random order, which no party knows.

    Each run draws anew, so reveal together what must fit one order.
    """
    runner = runner_of(tensors)
    node, types = types_of("shuffle", tensors)
    return tuple(pick(runner, node, n, type_) for n, type_ in enumerate(types) if type_)


def standardize(x: Tensor, axis: int = -1, epsilon: float = 1e-5) -> Tensor:
    """(x - mean) / sqrt(variance + epsilon), over all dimensions from `axis` on."""
    return apply("standardize", [x], _axis(axis), float(epsilon))


def rms_normalize(x: Tensor, axis: int = -1, epsilon: float = 1e-5) -> Tensor:
    """x / sqrt(mean(x^2) + epsilon), over all dimensions from `axis` on."""
    return apply("rms_normalize", [x], _axis(axis), float(epsilon))


def gather(x: Operand, indices: Operand, axis: int = 0) -> Tensor:
    """As np.take, which does not accept secret indices into a public array."""
    return apply("gather", [x, indices], _axis(axis))


def one_hot(ids: Tensor, depth: int) -> Tensor:
    return apply("one_hot", [ids], _convert.int64(depth, "the depth"))


def lookup_table_v2(table: Operand, ids: Operand, padding_idx: int | None = None) -> Tensor:
    """The rows of a [V, D] table that one-hot ids [..., V] choose. Row padding_idx reads as 0."""
    padding = _native.NO_PADDING if padding_idx is None else _convert.int64(padding_idx, "a row")
    return apply("lookup_table_v2", [table, ids], padding)


# ---- Windows, over [batch, channels, 1 to 3 spatial dimensions] ----


def _window(x: Operand, padding: Sizes, others: dict[str, Any], **sizes: Sizes) -> tuple[Any, ...]:
    spatial = min(max(np.ndim(x) - 2, 1), 3)
    for name, given in (sizes | {"pad_before": padding, "pad_after": padding}).items():
        numbers = _convert.dimensions(given)
        if len(numbers) not in (1, spatial):
            raise InputError(
                f"a window needs 1 or {spatial} numbers for {name}, not {len(numbers)}"
            )
        others[name] = numbers * (spatial // len(numbers))
    return tuple(others.items())


def conv(
    x: Operand,
    weights: Operand,
    *,
    stride: Sizes = 1,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    groups: int = 1,
) -> Tensor:
    """The weights are [out channels, channels / groups, kernel...]."""
    others = {"groups": _convert.int64(groups, "groups")}
    return apply(
        "conv", [x, weights], _window(x, padding, others, stride=stride, dilation=dilation)
    )


def conv_transpose(
    x: Operand,
    weights: Operand,
    *,
    stride: Sizes = 1,
    padding: Sizes = 0,
    output_padding: Sizes = 0,
    dilation: Sizes = 1,
    groups: int = 1,
) -> Tensor:
    """The weights are [channels, out channels / groups, kernel...]."""
    others = {"groups": _convert.int64(groups, "groups")}
    window = _window(
        x, padding, others, stride=stride, dilation=dilation, output_pad=output_padding
    )
    return apply("conv_transpose", [x, weights], window)


def max_pool(
    x: Tensor, kernel: Sizes, *, stride: Sizes | None = None, padding: Sizes = 0
) -> Tensor:
    """The stride is the kernel's size unless it is given."""
    stride = kernel if stride is None else stride
    return apply("max_pool", [x], _window(x, padding, {}, kernel=kernel, stride=stride))


def average_pool(
    x: Tensor, kernel: Sizes, *, stride: Sizes | None = None, padding: Sizes = 0
) -> Tensor:
    """As max_pool. Padding does not count in the divisor."""
    stride = kernel if stride is None else stride
    return apply("average_pool", [x], _window(x, padding, {}, kernel=kernel, stride=stride))


# ---- Losses. Hard labels are integers; soft labels are reals with the logits' shape. ----


def softmax_with_cross_entropy(
    logits: Operand, labels: Operand, axis: int = -1, *, stable: bool = True
) -> tuple[Tensor, Tensor]:
    """The loss, in which `axis` stays with size 1, and the softmax.

    stable=False skips each row's maximum. It is right only if that maximum lies between
    log(classes) - 5 and 16 - log(classes), at the default precision.
    """
    runner = runner_of([logits, labels])
    mode = _native.SOFTMAX_STABLE if stable else _native.SOFTMAX_UNSHIFTED
    node, types = types_of("softmax_with_cross_entropy", [logits, labels], _axis(axis), mode)
    loss, probabilities = (pick(runner, node, n, type_) for n, type_ in enumerate(types) if type_)
    return loss, probabilities


def cross_entropy(logits: Operand, labels: Operand) -> Tensor:
    """The mean of that loss, with the classes on the last axis."""
    return apply("cross_entropy", [logits, labels])


def sigmoid_cross_entropy(logits: Operand, labels: Operand) -> Tensor:
    """Element by element."""
    return apply("sigmoid_cross_entropy", [logits, labels])


def squared_error(predictions: Operand, targets: Operand) -> Tensor:
    """Element by element."""
    return apply("squared_error", [predictions, targets])


def accuracy(scores: Operand, labels: Operand) -> Tensor:
    """The share of rows whose first largest score is at the label's class."""
    return apply("accuracy", [scores, labels])
