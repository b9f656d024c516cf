"""Secret tensors in use: every mode, loops, training, overflows and interruptions."""

import gc
import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import any_mode
import numpy as np
import pytest
import steps
from support import HERE, PATIENCE, ROOT, assert_close, interrupt, make_keys, on_a_cluster, script

import trefoil
from trefoil import _runner


@pytest.mark.parametrize("mode", ["sim", "local", "plain", "run-local"])
def test_one_script_in_every_mode(mode, tmp_path):
    command = [sys.executable, HERE / "any_mode.py"]
    command = [ROOT / "scripts/run-local", *command] if mode == "run-local" else [*command, mode]
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    result = subprocess.run(
        command, cwd=tmp_path, env=environment, capture_output=True, timeout=PATIENCE
    )
    assert (result.returncode, result.stderr, os.listdir(tmp_path)) == (0, b"", [])

    x, y, w = any_mode.FEATURES, any_mode.TARGETS, np.ones(3)
    for _ in range(5):
        w -= 0.5 * 2 * x.T @ (x @ w - y) / 16
    right = {"weights": w, "mean": np.tanh(x.T @ y / 16 + 1).mean()}
    expected = [([0, 1, 2], "RangeError", ["weights", "mean"])]
    if mode == "run-local":
        expected = [([0], "PeerError", ["mean"]), ([1], "PeerError", []), ([2], *expected[0][1:])]
    lines = sorted(map(json.loads, result.stdout.splitlines()))
    assert [(played, refusal, list(learned)) for played, refusal, learned in lines] == expected
    for *_, learned in lines:
        for name, value in learned.items():
            assert_close(value, right[name])


def held(parties):
    """The types of each party's objects."""
    gc.collect()
    return list(parties._team.run(steps.objects).values())


def test_a_loop_compiles_once_and_only_owners_hold_values():
    with trefoil.Parties("local") as parties:
        fixed = parties.secret([1.0, 2.0], owner=0)
        plans = set()
        for turn in range(3):
            batch = parties.secret([turn, 1.0], owner=1)
            assert_close((fixed * batch + 1).reveal(to=2), [turn + 1, 3])
            plans |= set(parties._runner._plans.values())
        assert len(plans) == 1
        assert held(parties) == [["Plan", "ndarray"], ["Plan", "ndarray"], ["Plan"]]

        for turn in range(_runner.CACHED_PLANS + 3):
            assert_close((fixed + turn).reveal(to=2), [1 + turn, 2 + turn])
        del fixed, batch
        assert held(parties) == [["Plan"] * _runner.CACHED_PLANS] * 3


def test_values_are_taken_when_given(parties):
    values = np.arange(6.0).reshape(2, 3)
    x = parties.secret(values, owner=0) + values
    strange = parties.secret(values.astype(">f2").T[::-1], owner=1)
    values[:] = 0
    assert_close(x.reveal(to=1), 2 * np.arange(6.0).reshape(2, 3))
    assert_close(strange.reveal(to=1), [[2, 5], [1, 4], [0, 3]])


def test_a_long_chain(parties):
    x = parties.secret(0, owner=0)
    for _ in range(3000):
        x = x + 1
    assert x.reveal(to=0) == 3000


@pytest.mark.parametrize(
    ("values", "error", "message"),
    [
        (None, trefoil.InputError, "must give values"),
        (["a"], trefoil.InputError, "must be real numbers"),
        (np.zeros((0, 3)), trefoil.InputError, r"\[0,3\]"),
        (np.zeros([1] * 9), trefoil.InputError, "at most 8"),
        ([1, np.nan], trefoil.RangeError, r"at \[1\] is NaN"),
        ([1e30], trefoil.RangeError, "too large"),
    ],
)
def test_refused_values_leave_the_parties_usable(parties, values, error, message):
    with pytest.raises(error, match=message):
        parties.secret(values, owner=1)
    assert parties.secret(True, owner=1).reveal(to=0)


def test_tensors_stay_with_their_parties(parties):
    with trefoil.Parties("plain") as others:
        x = others.secret(1, owner=0)
        with pytest.raises(trefoil.InputError, match="different Parties"):
            x + parties.secret(1, owner=0)
    with pytest.raises(trefoil.ClosedError):
        x.reveal(to=0)


def test_an_owner_is_warned_of_tiny_values(parties):
    tiny = parties.secret(np.full((4, 4), 1e-6), owner=0)
    with pytest.warns(RuntimeWarning, match="secret 1") as caught:
        (tiny @ parties.secret(np.full((4, 4), 1e4), owner=1)).reveal(to=2)
    assert caught[0].filename == __file__


def test_an_overflow_is_an_error_and_the_parties_go_on(parties):
    x = parties.secret([1e4, 1.0], owner=0)
    with pytest.raises(trefoil.RangeError):
        (x * parties.secret([1e4, 1.0], owner=1)).reveal(to=2)
    assert_close((x + x).reveal(to=2), [2e4, 2])


def test_only_the_recipient_hears_of_an_overflow(tmp_path):
    def program(parties, _):
        x, y = (parties.secret([1e4], owner=owner) for owner in (0, 1))
        return (x * y).reveal(to=1)

    first, second, third = on_a_cluster(make_keys(tmp_path), program)
    assert (first, type(second), third) == (None, trefoil.RangeError, None)


@pytest.mark.parametrize("how", ["step", "assign"])
def test_an_overflow_in_an_update_is_kept(how):
    with trefoil.Parties("sim", seed=1) as parties:
        w = parties.parameter("w", 2, init=1)

        def update(size):
            x, y = (parties.secret([size, 1.0], owner=owner) for owner in (0, 1))
            if how == "step":
                trefoil.SGD(1e-6).step((w * (x * y)).sum())
            else:
                w.assign(w - 1e-6 * (x * y))

        update(100)
        assert_close(w.reveal(to=0), [0.99, 1])
        update(1e4)
        update(1)
        for tensor in w, w > 0, *trefoil.copy_parameters([w], "copy."):
            with pytest.raises(trefoil.RangeError):
                tensor.reveal(to=0)


def test_optimizers_and_attributes(parties):
    slope = np.array([0.5, -2.0])

    def train(name, optimizer, **attributes):
        w = parties.parameter(name, 2, init=1, attributes=trefoil.Attributes(**attributes))
        other = parties.parameter(f"{name}.other", 2)
        for _ in range(2):
            optimizer.step(((w + other) * parties.secret(slope, owner=0)).sum())
        return w.reveal(to=0)

    sgd, clipping = trefoil.SGD(0.1), trefoil.SGD(0.1, clip_value=1)
    assert_close(train("momentum", trefoil.SGD(0.1, momentum=0.5)), 1 - 0.25 * slope)
    assert_close(train("adam", trefoil.Adam(0.1)), [0.8, 1.2])
    assert_close(train("frozen", sgd, trainable=False), [1, 1])
    assert_close(train("slow", sgd, learning_rate_factor=0.5), 1 - 0.1 * slope)
    assert_close(train("l1", sgd, l1=0.5), 0.9 - 0.2 * slope)
    assert_close(train("l2", sgd, l2=1), 0.81 - 0.19 * slope)
    assert_close(train("clipped", clipping), [0.9, 1.2])
    assert_close(train("unclipped", clipping, need_clip=False), 1 - 0.2 * slope)
    train("mean", sgd, model_average=True)
    assert_close(parties.parameters()["mean:average"].reveal(to=0), 1 - 0.15 * slope)


def test_mistakes_with_parameters_leave_the_parties_usable(parties):
    w = parties.parameter("kept", 2, init=3)
    for mistake, message in [
        (lambda: parties.parameter("kept", 2), "already"),
        (lambda: parties.parameter("new", 2, init=[1, 2]), "with its owner"),
        (lambda: parties.parameter("new", 2, init=[1, 2, 3], owner=0), "shape"),
        (lambda: parties.parameter("a\0b", 2), "NUL"),
        (lambda: w.write(np.ones((2, 1)), owner=0), "shape"),
        (lambda: w.assign(w.sum()), "shape"),
        (lambda: trefoil.SGD(-1).step(w.sum()), "learning rate"),
        (lambda: trefoil.SGD(1).step(parties.secret(1.0, owner=0)), "no parameter"),
        (lambda: trefoil.SGD(1).step(w.sum(), reveal=[w]), "to="),
        (lambda: trefoil.Adam(beta1=0), "above 0"),
        (lambda: trefoil.copy_parameters([w + 1], "new."), "list of parameters"),
    ]:
        with pytest.raises(trefoil.InputError, match=message):
            mistake()
    assert np.array_equal(w.reveal(to=0), [3, 3])


def test_a_run_holds_no_gil():
    with trefoil.Parties("plain", threads=1) as parties, ThreadPoolExecutor(1) as pool:
        x = parties.secret(np.eye(700), owner=0)
        y = x
        for _ in range(10):
            y = y @ x
        trefoil.traffic(y, to=0)  # compiles it
        job = pool.submit(y.reveal, to=0)
        turns = 0
        while not job.done():
            time.sleep(0.0001)
            turns += 1
    assert np.array_equal(job.result(), np.eye(700))
    assert turns > 30


@pytest.mark.parametrize("mode", ["sim", "local"])
def test_ctrl_c_ends_a_long_run(mode):
    source = """
        import sys, numpy as np, trefoil
        with trefoil.Parties(sys.argv[1], threads=1) as parties:
            y = x = parties.secret(np.eye(1000), owner=0)
            for _ in range(400):
                y = y @ x
            trefoil.traffic(y, to=0)
            print("compiled")
            y.reveal(to=0)
            sys.exit("the run was not interrupted")
    """
    with script(source, mode) as process:
        assert process.stdout.readline() == "compiled\n"
        time.sleep(0.3)
        interrupt(process)
