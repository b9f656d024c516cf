"""trefoil.Client, beside real parties that run `trefoil serve`."""

import contextlib
import os
import signal
import subprocess
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from models import X, network, run_network
from support import (
    PATIENCE,
    assert_close,
    make_keys,
    script,
    trefoil_command,
    wait_until,
)

import trefoil


class Service:
    def __init__(self, folder, parties):
        self.files = folder / "cluster.ini", folder / "alice.key"
        self._parties = parties
        line = next(line for line in parties[0].stderr if line.startswith("metrics at"))
        self._metrics = line.split()[2].rstrip(",")

    def has_request_in_hand(self):
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(self._metrics, timeout=PATIENCE) as answer:
            return b"\ntrefoil_requests_in_hand 1\n" in answer.read()

    @contextlib.contextmanager
    def frozen(self):
        """Meanwhile no request is answered."""
        party = self._parties[1]
        party.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, party.pid, os.WSTOPPED)
        try:
            yield
        finally:
            party.send_signal(signal.SIGCONT)


@contextlib.contextmanager
def serving(folder, *options):
    make_keys(folder)
    (folder / "clients").mkdir()
    subprocess.run(trefoil_command("keygen", folder / "alice"), check=True)
    (folder / "alice.pub").rename(folder / "clients/alice.pub")
    command = trefoil_command("serve", network(folder / "m.onnx"), "--batch", "4", *options)
    command += ["--clients", "clients", "--cluster", "cluster.ini"]
    command += ["--metrics", "127.0.0.1:0", "--timeout", "100"]
    with contextlib.ExitStack() as stack:
        parties = []
        for number in "012":
            member = [*command, "--party", number, "--key", f"party{number}.key"]
            party = subprocess.Popen(member, cwd=folder, stderr=subprocess.PIPE, text=True)
            parties.append(stack.enter_context(party))
            stack.callback(party.kill)
        yield Service(folder, parties)


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("service")) as running:
        yield running


@pytest.fixture
def client(service):
    with trefoil.Client(*service.files) as opened:
        yield opened


def test_it_lists_what_a_session_does(client, tmp_path):
    assert client.get_inputs() == [trefoil.TensorInfo("x", np.dtype(np.float32), ("rows", 3))]
    with trefoil.Session(network(tmp_path / "m.onnx"), mode="plain") as session:
        assert client.get_outputs() == session.get_outputs()


def test_results_are_right_and_outlast_the_next_request(client):
    hidden, y = client.run(None, {"x": X})
    y_first, hidden_second = client.run(["y", "hidden"], X[::-3])
    assert_close(hidden, run_network(X)[0])
    assert_close(y, run_network(X)[1])
    assert_close(y_first, run_network(X[::-3])[1])
    assert_close(hidden_second, run_network(X[::-3])[0])


def test_frames_and_files(client, tmp_path):
    frame = pd.DataFrame(X, columns=["a", "b", "c"]).assign(name="Ada")
    frame.to_csv(tmp_path / "x.csv", index=False)
    np.save(tmp_path / "x.npy", X)
    tables = [trefoil.Data(source, exclude=["name"]) for source in (frame, tmp_path / "x.csv")]
    for feed in *tables, tmp_path / "x.npy":
        assert_close(client.run(["y"], feed)[0], run_network(X)[1])


@pytest.mark.parametrize(
    ("names", "feed", "kind", "words"),
    [
        (None, X[:, :2], trefoil.InputError, "'x'"),
        (None, {"z": X}, trefoil.InputError, "'z'"),
        (None, X * np.nan, trefoil.RangeError, "'x'"),
        (None, trefoil.Data(X, owner=1), trefoil.InputError, "no owner"),
        (["z"], X, trefoil.InputError, "no output 'z'"),
        ("y", X, trefoil.InputError, "a list of names"),
    ],
)
def test_a_mistake_leaves_the_client_usable(client, names, feed, kind, words):
    with pytest.raises(kind, match=words):
        client.run(names, feed)
    assert_close(client.run(["y"], X)[0], run_network(X)[1])


def test_threads_that_share_a_client_get_their_own_answers(client):
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda row: client.run(["y"], row[None])[0], X))
    assert_close(np.concatenate(answers), run_network(X)[1])


def test_what_cannot_be_opened(service, tmp_path):
    cluster, key = service.files
    make_keys(tmp_path)
    with pytest.raises(trefoil.InputError, match="key"):
        trefoil.Client(cluster, tmp_path / "party0.key")
    with pytest.raises(trefoil.PeerError):
        trefoil.Client(tmp_path / "cluster.ini", key, timeout=0.1)
    with pytest.raises(trefoil.InputError, match="timeout"):
        trefoil.Client(cluster, key, timeout=0)


def test_a_closed_client_and_a_fork_are_refused(client, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(trefoil.ClosedError, match="forks"):
        patch.setattr(os, "getpid", lambda: 0)
        client.run(None, X)
    client.close()
    with pytest.raises(trefoil.ClosedError):
        client.get_inputs()


def test_a_key_over_its_rate_is_told_so(tmp_path):
    with serving(tmp_path, "--rate", "0.01") as slow, trefoil.Client(*slow.files) as client:
        client.run(None, X[:1])
        with pytest.raises(trefoil.BusyError):
            client.run(None, X[:1])


def test_other_threads_go_on_and_can_close_it(service, client):
    with ThreadPoolExecutor(1) as pool, service.frozen():
        waiting = pool.submit(client.run, None, X[:1])
        wait_until(service.has_request_in_hand)
        client.close()
        assert isinstance(waiting.exception(), trefoil.CancelledError)
        wait_until(lambda: not service.has_request_in_hand())


def test_ctrl_c_ends_the_wait_and_leaves_the_client_usable(service):
    source = """
        import sys, trefoil
        from models import X, run_network
        from support import assert_close

        with trefoil.Client(*sys.argv[1:], timeout=1000) as client:
            input("open\\n")
            try:
                client.run(None, X[:1])
            except KeyboardInterrupt:
                print("interrupted")
            assert_close(client.run(["y"], X[1:])[0], run_network(X[1:])[1])
        """
    with script(source, *service.files) as process:
        assert process.stdout.readline() == "open\n"
        with service.frozen():
            print(file=process.stdin, flush=True)
            wait_until(service.has_request_in_hand)
            process.send_signal(signal.SIGINT)
            assert process.stdout.readline() == "interrupted\n"
        assert process.communicate(timeout=PATIENCE) == ("", "")
        assert process.returncode == 0
