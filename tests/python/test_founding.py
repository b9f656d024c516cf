"""The five founding cases, through secret tensors."""

import copy
import itertools

import numpy as np
import pytest
from support import assert_close, softmax

import trefoil
from trefoil import nn

modes = pytest.mark.parametrize("mode", ["plain", "sim"])


@pytest.mark.parametrize(
    ("ids", "padding"), [([3, 16, 3, 0], None), ([[3, 5], [3, 0]], 5), ([[[16, 1, 1, 2]]], -1)]
)
def test_lookup_table_v2(parties, ids, padding):
    ids, values = np.array(ids), np.random.default_rng(1).random((17, 31))
    table, rows = parties.secret(values, owner=0), parties.secret(np.eye(17)[ids], owner=1)
    chosen = nn.lookup_table_v2(table, rows, padding)
    by_table, by_ids = trefoil.gradients(chosen.mean(), [table, rows])
    assert by_ids is None
    output, gradient = trefoil.reveal(chosen, by_table, to=2)

    counts = np.bincount(np.ravel(ids), minlength=17)
    if padding is not None:
        values[padding] = counts[padding] = 0
    assert_close(output, values[ids])
    np.testing.assert_allclose(gradient, np.tile(counts[:, None] / 124, 31), rtol=0.01)

    nudge = np.zeros((17, 31))
    nudge[np.ravel(ids)[1], 7] = 1
    above, below = (nn.lookup_table_v2(table + s * nudge, rows, padding).mean() for s in (1, -1))
    assert_close(((above - below) / 2).reveal(to=2), (gradient * nudge).sum())


LEFT, RIGHT = np.array([[1], [5], [8], [0]]), np.array([[1], [1], [3], [7]])
FIRST_TABLE = np.round(np.random.default_rng(2).uniform(-1, 1, (10, 32)) * 2**30) / 2**30


def train_embedding(mode, reshapes, stop):
    with trefoil.Parties(mode, seed=90) as parties:
        table = parties.parameter("table", (10, 32), init=FIRST_TABLE, owner=2)
        ids = np.concatenate([parties.secret(LEFT, owner=0), parties.secret(RIGHT, owner=1)], -1)
        for _ in range(reshapes):
            ids = ids.reshape(-1, 1)
        lookup = table[nn.stop_gradient(ids) if stop else ids]
        for _ in range(10):
            (last,) = trefoil.SGD(0.001).step(lookup.mean(), reveal=[lookup], to=1)
        return last, table.reveal(to=2), trefoil.traffic(lookup, to=1)


@modes
def test_stop_gradient_on_ids(mode):
    ids = np.concatenate([LEFT, RIGHT], -1).reshape(-1, 1)
    step = np.tile(-0.001 * np.bincount(ids.ravel(), minlength=10)[:, None] / (8 * 32), 32)
    costs = set()
    for reshapes in 1, 100:
        last, table, cost = train_embedding(mode, reshapes, stop=False)
        assert np.array_equal(last, train_embedding(mode, reshapes, stop=True)[0])
        np.testing.assert_allclose(last, (FIRST_TABLE + 9 * step)[ids], atol=5e-6, rtol=0)
        np.testing.assert_allclose(table - FIRST_TABLE, 10 * step, rtol=1e-4)
        costs.add(cost)
    (cost,) = costs
    assert (cost.bytes > 0, cost.rounds > 0) == (mode == "sim", mode == "sim")


SPANS = [(-30, 30), (-290, 310), (-581, 619), (-579, 621), (-174, 186), (-17570, 18430)]


def loss_and_softmax(mode, logits, labels, stable):
    """It checks that buffer reuse changes no bit."""
    results = []
    for reuse in True, False:
        with trefoil.Parties(mode, seed=5, buffer_reuse=reuse) as parties:
            secrets = parties.secret(logits, owner=0), parties.secret(labels, owner=1)
            both = nn.softmax_with_cross_entropy(*secrets, stable=stable)
            results.append(trefoil.reveal(*both, to=2))
    assert all(map(np.array_equal, *results))
    return results[0]


@modes
@pytest.mark.parametrize("soft", [False, True])
@pytest.mark.parametrize("case", range(len(SPANS) + 1))
def test_softmax_with_cross_entropy(mode, soft, case):
    random = np.random.default_rng(case)
    stable, dtype = case < len(SPANS), [np.float32, np.float64][(case + soft) % 2]
    logits = random.uniform(*SPANS[case] if stable else (-5, 5), (100, 120)).astype(dtype)
    if soft:
        labels = weights = softmax(random.random((100, 120))).astype(dtype)
    else:
        labels = random.integers(120, size=(100, 1))
        weights = np.eye(120)[labels[:, 0]]
    loss, probabilities = loss_and_softmax(mode, logits, labels, stable)
    shifted = logits.astype(float) - logits.max(1, keepdims=True)
    logs = shifted - np.log(np.exp(shifted).sum(1, keepdims=True))
    assert_close(loss, -(weights * logs).sum(1, keepdims=True))
    assert_close(probabilities, np.exp(logs))


@modes
def test_a_flat_row_sums_to_one(mode):
    loss, probabilities = loss_and_softmax(mode, np.full((1, 2000), 7.0), [[3]], stable=True)
    assert_close(probabilities.sum(), 1)
    assert_close(loss, [[np.log(2000)]])


def test_a_named_parameter(parties):
    weight = parties.parameter("fc.w", (784, 100), dtype=np.float32, init=1.0625)
    for found in weight, parties.parameters()["fc.w"]:
        assert (found.name, found.shape, found.dtype) == ("fc.w", (784, 100), np.float32)
        assert np.array_equal(found.reveal(to=0), np.full((784, 100), 1.0625))


def test_a_deep_copy(parties):
    attributes = trefoil.Attributes(
        learning_rate_factor=0.5, l2=0.25, need_clip=False, model_average=True, distributed=True
    )
    source = parties.parameter(
        "source", (3, 5), dtype="float32", init="xavier", attributes=attributes
    )
    values = source.reveal(to=0)
    first, again, by_name = copy.deepcopy([source, source, parties.parameters()["source"]])
    assert first is again is by_name
    assert [name for name in parties.parameters() if "source" in name] == ["source", first.name]
    assert (first.shape, first.dtype, first.device) == ((3, 5), np.float32, "cpu")
    assert first.attributes == attributes
    source.write(np.ones((3, 5)), owner=1)
    assert np.array_equal(source.reveal(to=0), np.ones((3, 5)))
    assert np.array_equal(first.reveal(to=0), values)
    assert values.std() > 0.2 and abs(values).max() <= (6 / 8) ** 0.5


def test_parameters_as_a_vector(parties):
    def linear(name):
        weight = parties.parameter(f"{name}.weight", (10, 15), init="xavier")
        return [weight, parties.parameter(f"{name}.bias", 15, init=trefoil.Uniform(0.1))]

    first, second = linear("first"), linear("second")
    vector = trefoil.parameters_to_vector(first, "vector")
    trefoil.vector_to_parameters(vector, second)
    weight, bias = trefoil.reveal(*first, to=0)
    assert vector.shape == (165,) and 0.02 < abs(bias).max() <= 0.1
    assert np.array_equal(vector.reveal(to=0), np.concatenate([weight.ravel(), bias]))
    assert all(map(np.array_equal, trefoil.reveal(*second, to=0), (weight, bias)))

    trefoil.SGD(0.5).step((np.ones(10) @ second[0] + second[1]).sum())
    assert_close(second[0].reveal(to=0), weight - 0.5)
    assert_close(second[1].reveal(to=0), bias - 0.5)
    assert np.array_equal(first[0].reveal(to=0), weight)


@pytest.mark.parametrize(
    ("shape", "dtype"), [(None, "float32"), ([3], None), ([], "float32"), ([-1], "float32")]
)
def test_refused_parameters(parties, shape, dtype):
    with pytest.raises(trefoil.InputError):
        parties.parameter("refused", shape, dtype=dtype)
    assert "refused" not in parties.parameters()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("shape", "axis"), [*itertools.product([(2, 3), (2, 3, 4)], [-1, 0, 1]), ((), -1), ((), 0)]
)
def test_composite_softmax(parties, shape, axis, dtype):
    random = np.random.default_rng(5)
    values, weights = random.uniform(-3, 3, shape).astype(dtype), random.uniform(-1, 1, shape)
    x, upstream = parties.secret(values, owner=0), parties.secret(weights, owner=1)
    y = nn.softmax(x, axis)
    (fused,) = trefoil.gradients(y, [x], upstream)
    (by_primitives,) = trefoil.gradients(trefoil.decompose(y), [x], upstream)
    (of_ones,) = trefoil.gradients(trefoil.decompose(y), [x])
    assert {"softmax", "softmax_gradient"} <= set(trefoil.list_ops(y, fused))

    along = axis if shape else None
    right = softmax(values.astype(float), along)
    slope = right * (weights - (right * weights).sum(along, keepdims=True))
    for gradient, expected in [
        (fused, slope),
        (trefoil.decompose(fused), slope),
        (by_primitives, slope),
        (of_ones, np.zeros(shape)),
    ]:
        ops = trefoil.list_ops(y, gradient)
        assert gradient is fused or ("exp" in ops and not any("softmax" in op for op in ops))
        results = trefoil.reveal(y, gradient, to=2)
        assert_close(results[0], right)
        assert_close(results[1], expected)
