"""Each operator and function of secret tensors, against NumPy in float64."""

import math

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from support import assert_close, softmax

import trefoil
from trefoil import nn

random = np.random.default_rng(1)
VALUES = {
    "x": random.uniform(-3, 3, (3, 4)),
    "y": random.uniform(-3, 3, 4).astype(np.float32),
    "p": random.uniform(0.5, 4, (3, 4)),
    "cube": random.uniform(-2, 2, (2, 3, 4)),
    "image": random.uniform(-1, 1, (1, 2, 4, 6)),
    "kernel": random.uniform(-1, 1, (3, 2, 2, 2)),
    "i": np.array([2, 0, -1, 2], np.int16),
    "labels": np.array([3, 0, 1]),
    "k": np.int64(1),
    "b": random.random((3, 4)) < 0.5,
    "c": np.array([True, False, True, False]),
}
PUBLIC = {"np": np, "C": random.uniform(1, 2, (3, 4))}

# Each gives the same on arrays and on tensors.
EXPRESSIONS = """
x + y; x - y; x * y; x / p; -x; +x; abs(x); x + 1; 1 - x; 2.5 * x; x / 3; 2 / p; i * i + 1; i / 2
C + x; C - x; C * x; C / p; x * [1, 2, 3, 4]; np.float32(2) * x; x * b; x * 1e-3 * 1000
x @ y; y @ x.T; x @ C.T; C.T @ x; cube @ x.T; np.dot(x, y); np.matmul(x, p.T)
x ** 2; x ** 3; x ** 1; i ** 4; p ** 0.5; p ** -0.5; p ** -1; np.power(x, 2); np.square(x)
x < y; x <= y; x > 0; x >= y; 0 < x; C >= x; C < x; C > x; C <= x; i == 2; i != 2; i >= 2; i <= 0
np.array(2) == i; np.array(2) != i; b & c; b | c; b ^ c; ~b; True & b; (C > 1.5) | b
(C > 1.5) & b; (C > 1.5) ^ b; np.invert(b); np.logical_not(i); np.logical_and(i, b)
np.logical_or(i, b); np.logical_xor(i, b); np.negative(x); np.positive(x); np.abs(x)
np.exp(x); np.log(p); np.sqrt(p); np.reciprocal(p); np.tanh(x); np.sin(x); np.cos(x)
np.maximum(x, y); np.minimum(x, 0); np.clip(x, -1, 1); np.clip(C, None, p); x.clip(-1)
x.clip(max=y)
np.where(b, x, y); np.where(x > 0, 1, -1); np.where(C > 1.5, x, 0); np.floor(x).astype(float)
x.astype(int); i.astype(bool); b.astype(np.float32).astype(float); i.astype(float)
x.sum(); x.sum(0); cube.sum((0, -1), keepdims=True); x.sum(()); b.sum(); np.sum(x, axis=1)
x.mean(); np.mean(cube, -2); i.mean(); x.max(); np.max(x, 1, keepdims=True); np.amax(x); x.min(0)
np.min(x); np.amin(x, 0); x.argmax(); x.argmax(1); np.argmax(x, 0); np.argmin(x, -1); x.argmin()
x.reshape(2, 6); x.reshape((-1, 3)); np.reshape(x, 12); x.ravel(); np.ravel(cube); x.flatten()
x.T; cube.transpose(1, 0, 2); np.transpose(cube, (-1, 0, 1)); np.swapaxes(cube, 0, -1); k.T
image.squeeze(); np.squeeze(image, 0); np.expand_dims(x, (0, -1)); np.broadcast_to(y, (2, 3, 4))
np.concatenate([x, C, p]); np.concatenate((x, p), axis=-1); np.stack([x, C], 1); np.stack(list(x))
np.pad(x, 1); np.pad(x, ((0, 1), (2, 0))); np.take(x, i, 1); np.take(x, [0, 11]); x.take(i)
x[1]; x[-1, 2]; x[1:]; x[:, ::2]; x[::-1]; x[:, 3:0:-2]; x[-9:9]; x[..., 1]; x[None, :, None]; x[()]
x[i]; x[:, i]; x[k]; x[k, 1:]; x[:, k]; x[[2, 0, 0]]; x[np.array([[0], [1]])]; x[i + 0, 1]
x[:, [True, False, True, True]]; cube[0, :, i]; cube[:, 0, i]; cube[:, i, 0]; cube[k, ..., [0, 1]]
x[x[:, 0].argmax()]; x[:, k + np.arange(2)]; np.tanh(x @ p.T + 1).mean(axis=0)
x / np.size(x) * np.ndim(x) * np.shape(x)[0] * len(x)
"""


def windows(x, stride):
    return sliding_window_view(x, (2, 2), (2, 3))[:, :, ::stride, ::stride]


def transposed_convolution(x, weights):
    spread = np.einsum("nchw,cokl->nohkwl", x, weights)
    return spread.reshape(1, 3, 8, 12)


REFERENCES = {
    "x.topk(2).values": "-np.sort(-x)[:, :2]",
    "cube.topk(3, 1, largest=False).indices": "np.argsort(cube, 1)",
    "i.topk(k=3, dim=0, sorted=False)[1]": "[0, 3, 1]",
    "trefoil.gradients(x.topk(2).values.sum(), [x])[0]": "1.0 * (x > np.sort(x)[:, 1:2])",
    "np.sort(x, axis=None)": "np.sort(x.ravel())",
    "np.argsort(cube, 1)": "np.argsort(cube, 1)",
    "nn.sort_by(x, x[:, 0], descending=True)": "x[np.argsort(-x[:, 0])]",
    "nn.sort_by(*nn.shuffle(x, np.arange(len(x))))": "x",
    "nn.sample(x, temperature=1e-4, top_k=3)": "x.argmax(1)",
    "nn.relu(x)": "np.maximum(x, 0)",
    "nn.sigmoid(x)": "1 / (1 + np.exp(-x))",
    "nn.softplus(x)": "np.log1p(np.exp(x))",
    "nn.silu(x)": "x / (1 + np.exp(-x))",
    "nn.erf(x)": "erf(x)",
    "nn.gelu(x)": "x * (1 + erf(x / 2**0.5)) / 2",
    "nn.gelu_tanh(x)": "x * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x**3))) / 2",
    "nn.stop_gradient(x)": "x",
    "nn.softmax(x, 0)": "softmax(x, 0)",
    "nn.log_softmax(x)": "np.log(softmax(x))",
    "nn.masked_softmax(x, c)": "softmax(np.where(c, x, -np.inf))",
    "nn.standardize(x)": "(x - x.mean(1)[:, None]) / np.sqrt(x.var(1)[:, None] + 1e-5)",
    "nn.rms_normalize(x, 0)": "x / np.sqrt((x * x).mean() + 1e-5)",
    "nn.one_hot(labels, 5)": "np.eye(5, dtype=bool)[labels]",
    "nn.gather(C, i, 1)": "C[:, i]",
    "nn.conv(image, kernel, stride=2, padding=(1, 0))": (
        "np.einsum('nchwkl,ockl->nohw', windows(np.pad(image, [[0], [0], [1], [0]]), 2), kernel)"
    ),
    "nn.conv_transpose(image, kernel.swapaxes(0, 1), stride=2)": (
        "transposed_convolution(image, kernel.swapaxes(0, 1))"
    ),
    "nn.max_pool(image, 2)": "windows(image, 2).max((4, 5))",
    "nn.average_pool(image, 2, stride=1)": "windows(image, 1).mean((4, 5))",
    "nn.cross_entropy(x, labels)": "-np.log(softmax(x)[range(3), labels]).mean()",
    "nn.sigmoid_cross_entropy(x, b)": "np.log1p(np.exp(x)) - x * b",
    "nn.squared_error(x, p)": "(x - p) ** 2",
    "nn.accuracy(x, labels)": "(x.argmax(1) == labels).mean()",
}
TABLE = {
    e.strip(): e.strip() for e in EXPRESSIONS.strip().replace("\n", ";").split(";")
} | REFERENCES


@pytest.fixture(scope="module")
def secrets(parties):
    tensors = {name: parties.secret(v, owner=n % 3) for n, (name, v) in enumerate(VALUES.items())}
    return tensors | PUBLIC | {"nn": nn, "trefoil": trefoil}


@pytest.mark.parametrize("expression", TABLE)
def test_against_numpy(secrets, expression):
    arrays = VALUES | {
        "y": VALUES["y"].astype(float),
        "erf": np.vectorize(math.erf),
        "softmax": softmax,
    }
    expected = np.asarray(eval(TABLE[expression], globals() | PUBLIC | arrays))
    tensor = eval(expression, dict(secrets))
    assert (tensor.shape, tensor.dtype.kind) == (expected.shape, expected.dtype.kind)
    result = tensor.reveal(to=2)
    assert result.dtype == tensor.dtype
    assert_close(result.astype(float), expected.astype(float))


MISTAKES = {
    "x + x.T": r"add: .*\[3,4\].*\[4,3\]",
    "x @ x": "matmul",
    "x.reshape(5)": "reshape",
    "x.reshape([1] * 9)": "at most 8 dimensions",
    "x.topk(5)": "k must be .*from 1 to 4",
    "x.topk(1, 2)": "an axis",
    "nn.sample(x, -1)": "temperature",
    "x.sum(2)": "an axis",
    "x.sum(32)": "an axis",
    "x.sum((0, -2))": "twice",
    "nn.softmax(x, 2**32)": "the axis must be",
    "x.transpose(0)": "all 2 axes",
    "x.squeeze(0)": "size 1",
    "x[3]": "outside the 3 rows",
    "x[2:1]": "is empty",
    "x[0, 0, 0]": "too many indices",
    "x[0.5]": "integer",
    "x[y]": "integer",
    "x[b]": "secret mask",
    "x[[True, False]]": "a mask must have",
    "x[i, i]": "only one index",
    "x[k:]": "secret limits",
    "x ** 1.5": "an exponent",
    "x ** y": "an exponent",
    "i & i": "only booleans",
    "~i": "only booleans",
    "x + 'one'": "must be real numbers",
    "x + 1j": "must be real numbers",
    "x + np.uint64(2**63)": "too large",
    "x + np.ma.masked_less(C, 1.5)": "masked",
    "np.dot(cube, y)": "vectors and matrices",
    "np.pad(x, 1, 'edge')": "only zeros",
    "nn.relu(C)": "needs a secret tensor",
    "nn.max_pool(image, (2, 2, 2))": "1 or 2 numbers",
    "trefoil.gradients(x, x)": "a list of tensors",
    "trefoil.gradients(x, [x], C.T)": "broadcast",
    "trefoil.reveal(x, C, to=0)": "must be a secret tensor",
    "x.reveal(to=3)": "from 0 to 2",
    "x.reveal(to=[])": "at least one party",
    "x.reveal(to=None)": "whole number",
}


@pytest.mark.parametrize("expression", MISTAKES)
def test_a_mistake_comes_at_once_and_spoils_nothing(secrets, expression):
    with pytest.raises(trefoil.InputError, match=MISTAKES[expression]):
        eval(expression, dict(secrets))
    assert_close(secrets["x"].reveal(to=0), VALUES["x"])


@pytest.mark.parametrize("look", [bool, float, int, np.asarray, np.array, lambda x: 1 in x])
def test_looking_needs_a_reveal(secrets, look):
    with pytest.raises(TypeError, match="reveal"):
        look(secrets["k"])


@pytest.mark.parametrize(
    "expression", ["np.arctan(x)", "np.median(x)", "np.add(x, x, out=C)", "2 ** x", "x.reveal()"]
)
def test_what_there_is_not(secrets, expression):
    with pytest.raises(TypeError):
        eval(expression, dict(secrets))
