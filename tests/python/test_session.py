import json
import os
import subprocess
import sys
import time

import models
import numpy as np
import onnx
import pandas as pd
import pytest
from models import X, run_network
from support import ROOT, assert_close, interrupt, make_keys, on_a_cluster, script

import trefoil
from trefoil import Data, progress

TARGETS = np.ones((10, 2))


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return models.network(tmp_path_factory.mktemp("model") / "model.onnx")


@pytest.fixture(scope="module", params=["plain", "sim", "local"])
def session(request, model):
    with trefoil.Session(model, mode=request.param, progress=False) as shared:
        yield shared


def test_run_is_as_onnxruntimes(session):
    hidden, y = session.run(None, {"x": X})
    assert y.dtype == np.float32
    assert_close(hidden, run_network(X)[0])
    assert_close(y, run_network(X)[1])
    assert_close(session.run(["y", "hidden"], {"x": X})[0], y)
    assert [(x.name, x.shape) for x in session.get_inputs()] == [("x", ("rows", 3))]
    assert [output.name for output in session.get_outputs()] == ["hidden", "y"]


@pytest.mark.parametrize(
    "given", [X.tolist(), np.asfortranarray(X), X.astype(">f8"), np.repeat(X, 2, 0)[::2]]
)
def test_any_array_will_do(session, given):
    assert_close(session.run(["y"], given, to=[0, 2], batch=4)[0], run_network(X)[1])
    assert session.report["batches"] == 3


def test_no_rows_give_no_rows(session):
    assert session.run(["y"], X[:0])[0].shape == (0, 2)


def test_argmax_and_recipients_by_name(session):
    to = {"hidden": 0, "y": 2}
    assert (session.run(None, X, argmax=True, to=to)[1] == run_network(X)[1].argmax(1)).all()


def test_weights_are_shared_once():
    images, setups = np.load(ROOT / "examples/fashion/images.npy"), []
    with trefoil.Session(ROOT / "examples/fashion/model.onnx", mode="sim") as fresh:
        for rows in 5, 5, 1, 2, 3, 4, 100, 5:
            [classes] = fresh.run(None, images[:rows], argmax=True)
            assert classes[:5].tolist() == [9, 2, 1, 1, 6][:rows]
            setups.append(fresh.report["setup_bytes"])
    assert setups[1] == 0 and max(setups[1:]) < 0.03 * setups[0]


FRAME = pd.DataFrame(X, columns=["a", "b", "c"]).assign(who=list("klmnopqrst"))


def test_frames_are_joined_by_names_and_ids(session, tmp_path):
    right = run_network(X)[1]
    rows = [Data(FRAME[:4], 0, id="who"), Data(FRAME[4:][["who", "c", "a", "b"]], 2, id="who")]
    assert_close(session.run(["y"], rows)[0], right)

    FRAME.to_csv(tmp_path / "all.csv", sep=";", encoding="utf-16", index=False)
    left = Data(tmp_path / "all.csv", 0, id="who", columns=["a", "b"], encoding="UTF-16")
    indexed = FRAME.set_index("who")["c"].astype("Float64")
    assert_close(session.run(["y"], [left, Data(indexed, id="who")], join="columns")[0], right)
    with pytest.raises(trefoil.InputError, match="do not have the same ids"):
        session.run(["y"], [left, Data(indexed[::-1], id="who")], join="columns")

    renamed = [Data(FRAME[:4], 0, exclude=["who"]), Data(pd.DataFrame(X[4:], columns=list("xyz")))]
    with pytest.warns(trefoil.DataWarning, match="by position"):
        assert_close(session.run(["y"], renamed)[0], right)


@pytest.mark.parametrize(
    ("feed", "words"),
    [
        ({"z": X}, "no input 'z'; it has: x"),
        ({}, "no data for 'x'"),
        (X[:, :2], r"must have the shape \[-1,3\]"),
        (None, "cannot be None"),
        (np.where(X > 0.9, np.nan, X), r"the value at \[\d,\d\] is NaN"),
        (FRAME, "the column 'who' holds"),
        (Data(FRAME, id="name"), "no column named 'name'"),
        (Data(FRAME.assign(who=None), id="who"), "row 0 has no id"),
        (Data(FRAME.assign(b=np.nan), id="who"), "'b' has no value at position 0; .* 10 such"),
        (Data(X, id="who"), "no named columns"),
        (Data(X, owner=3), "a party's number"),
        ([Data(X, 0), Data(X[:, :2], 1)], "cannot be joined by rows"),
        ([Data(FRAME, 0, id="who"), Data(FRAME[["b", "who", "c"]].assign(who=1.0))], "'b' in an"),
        (Data(FRAME, id="who", skip_rows=1), "no options of a CSV file"),
        (Data(FRAME.assign(who="a\0"), id="who"), "column 'who' holds a NUL"),
        ("missing.csv", "missing.csv"),
    ],
)
def test_a_refusal_leaves_the_session_usable(session, feed, words):
    with pytest.raises(trefoil.Error, match=words):
        session.run(None, feed)
    assert_close(session.run(["y"], X)[0], run_network(X)[1])


def test_columns_keep_the_order_that_is_given(session):
    right = run_network(X)[1]
    assert_close(session.run(["y"], Data(FRAME, columns=FRAME.columns[:3]))[0], right)
    series = [FRAME[name][:3] for name in "abc"]
    assert_close(session.run(["y"], series, join="columns")[0], right[:3])
    with pytest.raises(trefoil.InputError, match="make each a Data"):
        session.run(["y"], list(X[:3].T), join="columns")
    parts = [Data(FRAME, columns=list(order)) for order in ("abc", "cba")]
    with pytest.warns(trefoil.DataWarning, match="by position"):
        assert_close(session.run(["y"], parts)[0][10:], run_network(X[:, ::-1])[1])
    for names in {"a", "b"}, (), "a":
        with pytest.raises(trefoil.InputError, match="columns"):
            Data(FRAME, columns=names)


def test_an_overflow_is_an_exception(session):
    with pytest.raises(trefoil.RangeError):
        session.run(None, np.sign(models.W.T) * 1.6e7)
    assert_close(session.run(["y"], X)[0], run_network(X)[1])


def train(session, **options):
    return session.train(
        X, Data(TARGETS, 2), loss="mse", optimizer=trefoil.SGD(0.1), prediction="y", **options
    )


def test_training_an_adapter(session, model, tmp_path):
    whole, adapter = tmp_path / "whole.onnx", tmp_path / "adapter.onnx"
    losses = train(
        session, epochs=5, freeze="w", save=whole, save_trained=Data(adapter, 1), losses_to=2
    )
    assert session.report["steps"] == 5
    with pytest.raises(trefoil.InputError, match="nothing would be trained"):
        train(session, train_only=[], save_trained=Data(adapter, 1))
    v, right_losses = models.descend(X, TARGETS, 0.1, 5)
    assert_close(losses, right_losses)
    onnx.checker.check_model(adapter, full_check=True)
    assert list(models.weights_in(adapter)) == ["v"]
    assert_close(models.weights_in(whole)["v"], v)
    assert models.weights_in(whole)["w"].tobytes() == models.W.tobytes()

    assert_close(session.run(["y"], X)[0], run_network(X)[1])
    with trefoil.Session(model, mode=session.parties, weights={"v": Data(adapter, 1)}) as adapted:
        assert_close(adapted.run(["y"], X)[0], run_network(X, v)[1])
    with pytest.raises(trefoil.ClosedError):
        adapted.run(None, X)
    assert not session.parties.closed


def test_checkpoints_need_lasting_keys(model, tmp_path, capfd):
    options = {"freeze": "w", "save": tmp_path / "new.onnx", "checkpoint": tmp_path / "state"}
    with trefoil.Session(model) as fresh, pytest.raises(trefoil.InputError, match="keys"):
        train(fresh, **options)
    told = []
    with trefoil.Session(model, keys=make_keys(tmp_path / "keys"), progress=told.append) as lasting:
        train(lasting, epochs=2, **options)
        train(lasting, epochs=3, losses_to=2, **options)
    assert_close(models.weights_in(options["save"])["v"], models.descend(X, TARGETS, 0.1, 3)[0])
    assert [(p.done, p.total, p.loss is None) for p in told] == [
        (1, 2, True),
        (2, 2, True),
        (3, 3, False),
    ]
    notes = capfd.readouterr().err
    assert notes.count("Party 0 will learn the trained weights: v") == 2
    assert notes.count("Resuming after step 2 of 3") == 1


def test_cost_check_and_calibrate(model, tmp_path):
    with trefoil.Session(model, mode="sim", precision=20) as fine:
        cost = fine.cost({"x": (10, 3)})
        assert cost == fine.cost(X) and cost["bytes"] > fine.cost()["bytes"]
        assert fine.cost(Data((10, 3), 2))["knowledge"][0]["parties"] == [2]
        fine.run(None, X)
        assert (cost["bytes"], cost["precision"]) == (fine.report["bytes"], 20)
        assert fine.check(X)["outcome"] == "agrees"
        with pytest.raises(trefoil.RangeError, match="To mend it"):
            fine.check(np.sign(models.W.T) * 1e6)
        assert fine.report["outcome"] == "out of range"
        assert fine.calibrate(X, tmp_path / "formats.json")["entries"] > 0
    with trefoil.Session(model, mode="sim", formats=tmp_path / "formats.json") as narrow:
        np.testing.assert_allclose(narrow.run(["y"], X)[0], run_network(X)[1], atol=2e-3)
        with pytest.raises(trefoil.RangeError, match="calibrate again"):
            narrow.run(["y"], 100 * X)
        narrow.run(["y"], X)


def test_on_a_cluster_each_party_has_only_its_own(model, tmp_path):
    stripped = tmp_path / "stripped.onnx"
    with trefoil.Session(model, mode="plain") as own:
        own.strip(stripped)
        with pytest.raises(trefoil.InputError, match="destroy"):
            own.strip(model)
    assert models.W.tobytes() not in stripped.read_bytes()

    def program(parties, number):
        with trefoil.Session(stripped if number else model, mode=parties) as session:
            return session.run(["y"], X if session.plays(1) else None, to=2)[0]

    results = on_a_cluster(make_keys(tmp_path / "keys"), program)
    assert results[0] is None and results[1] is None
    assert_close(results[2], run_network(X)[1])


def test_on_a_cluster_a_refusal_reaches_the_peers(model, tmp_path):
    """Otherwise they would take the owner's next data for this job's."""
    days = [FRAME, np.full((2, 3), np.nan), X[:2], X[2:4]]

    def program(parties, number):
        seen = []
        with trefoil.Session(model, mode=parties) as session:
            for day in days:
                try:
                    seen.append(session.run(["y"], day if number == 1 else None, to=0)[0])
                except trefoil.Error as error:
                    seen.append(type(error))
        return seen

    results = on_a_cluster(make_keys(tmp_path / "keys"), program)
    assert results[1] == [trefoil.InputError, trefoil.RangeError, None, None]
    assert results[0][:2] == [trefoil.PeerError] * 2
    assert_close(np.concatenate(results[0][2:]), run_network(X[:4])[1])


def test_on_a_cluster_only_its_owner_names_a_file(model, tmp_path):
    def program(parties, number):
        adapter = Data(tmp_path / "adapter.onnx" if number == 1 else None, owner=1)
        with trefoil.Session(Data(model, owner=2), mode=parties, progress=False) as session:
            train(session, train_only="v", save_trained=adapter)
        with trefoil.Session(model, mode=parties, weights={"v": adapter}) as session:
            return session.run(["y"], X)[0]

    results = on_a_cluster(make_keys(tmp_path / "keys"), program)
    assert_close(results[1], run_network(X, models.descend(X, TARGETS, 0.1, 1)[0])[1])


def test_check_does_not_judge_another_model(tmp_path):
    path = models.network(tmp_path / "model.onnx")
    with trefoil.Session(path, mode="plain", progress=False) as session:
        train(session, save=path)
        with pytest.raises(trefoil.InputError, match="has changed"):
            session.check(X)


@pytest.mark.parametrize("start", [[], [ROOT / "scripts/run-local"]], ids=["local", "cluster"])
def test_the_readme(start):
    source = (ROOT / "README.md").read_text().split("```python\n")[1].split("```")[0]
    assert len(source.splitlines()) < 10
    command = [*start, sys.executable, "-c", source]
    printed = subprocess.run(command, cwd=ROOT, check=True, capture_output=True, text=True).stdout
    assert "[9 2 1 1 6" in printed


def test_the_command_is_a_peer(model, tmp_path):
    keys = make_keys(tmp_path / "keys")
    command = [os.environ["BUILD_DIR"] + "/trefoil", "infer", model, "--input", "unseen.npy"]
    command += ["--output", "y=y.npy", "--cluster", keys / "cluster.ini", "--report", "-"]
    peers = [
        subprocess.Popen(
            [*command, "--party", str(n), "--key", keys / f"party{n}.key"], stdout=subprocess.PIPE
        )
        for n in (0, 2)
    ]
    mode = trefoil.Cluster(keys / "cluster.ini", party=1, key=keys / "party1.key")
    with trefoil.Session(model, mode=mode) as own:
        assert_close(own.run(["y"], X)[0], run_network(X)[1])
    assert [json.loads(peer.communicate()[0]) for peer in peers] == [own.report] * 2


@pytest.mark.parametrize("mode", ["plain", "sim", "local"])
def test_ctrl_c_ends_a_job(mode, model, tmp_path):
    source = """
        import sys, numpy, trefoil
        def tell(progress):
            if progress.done == 1:
                print("running")
        with trefoil.Session(sys.argv[1], mode=sys.argv[2], progress=tell) as session:
            session.train(numpy.ones((2, 3)), numpy.ones((2, 2)), loss="mse", prediction="y",
                          optimizer=trefoil.Adam(), epochs=10**9, save=sys.argv[3])
    """
    with script(source, model, mode, tmp_path / "new.onnx") as process:
        assert process.stdout.readline() == "running\n"
        interrupt(process)
    assert not list(tmp_path.iterdir())


def test_long_work_shows_progress(capfd, monkeypatch):
    monkeypatch.setattr(progress, "_LOG_SECONDS", 0.01)
    shown = ""
    with progress.Display() as display:
        display.latest = trefoil.Progress(3, 8, 2, 4, 0.25, 61.0)
        while "trefoil: epoch 2 of 4, step 3 of 8, loss 0.25, about 61 s left\n" not in shown:
            time.sleep(0.01)
            shown += capfd.readouterr().err


def test_a_bad_model_leaves_nothing_open(tmp_path):
    (tmp_path / "bad.onnx").write_text("no model")
    with pytest.raises(trefoil.InputError, match=r"bad\.onnx"):
        trefoil.Session(tmp_path / "bad.onnx")
    with pytest.raises(trefoil.InputError, match="give the mode by name"):
        trefoil.Session(tmp_path / "bad.onnx", "sim")
    with pytest.raises(trefoil.InputError, match="a file or a PyTorch module"):
        trefoil.Session(3)


def test_arrays_may_have_no_elements(tmp_path):
    graph = """(float[p, 3] past, float[n, 3] x) => (float[m, 3] y, float[p, 3] r) {
        r = Relu(past)
        y = Concat<axis = 0>(r, x) }"""
    with trefoil.Session(models.save(tmp_path / "m.onnx", graph), progress=False) as step:
        for _ in range(2):
            y, r = step.run(None, {"past": X[:0], "x": X})
            assert_close(y, X)
            assert (r.shape, r.dtype) == ((0, 3), np.float32)


def test_a_public_input_may_count_steps(tmp_path):
    graph = """(float[n, 3] x, int64 steps) => (float[n, 3] y) {
        y = Loop(steps, , x) <body = b (int64 i, bool c, float[n, 3] h) => (bool d, float[n, 3] g) {
            d = Identity(c)
            g = Add(h, x) }> }"""
    with trefoil.Session(models.save(tmp_path / "m.onnx", graph), progress=False) as loop:
        for steps in 2, 5, 2:  # a warm plan is for its own count
            feed = {"x": X, "steps": Data(np.array(steps), owner="public")}
            assert_close(loop.run(None, feed)[0], (1 + steps) * X)
        assert loop.cost(feed)
