"""Starting and ending parties, and running steps at them, in every mode."""

import gc
import os
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import steps
from support import (
    PATIENCE,
    cluster_member,
    interrupt,
    is_running,
    make_keys,
    on_a_cluster,
    script,
    wait_until,
)

import trefoil
from trefoil import _party

three = pytest.mark.parametrize("mode", ["sim", "local"])


def assert_usable(parties):
    answers = parties._team.run(steps.gather, each=lambda roles: (10 * roles,))
    assert answers == {number: [10, 20, 40] for number in range(3)}


def assert_closed(parties):
    assert parties.closed
    with pytest.raises(trefoil.ClosedError, match="the parties are closed"):
        assert_usable(parties)


def pids_of(parties):
    return [about["pid"] for about in parties._team.run(steps.about_process).values()]


@pytest.mark.parametrize("mode", ["sim", "local", "plain"])
def test_arguments_results_and_events(mode):
    big = np.arange(600_000.0).reshape(3, 400, 500)
    events = []

    def listen(number, event):
        events.append((number, event, threading.get_ident()))

    with trefoil.Parties(mode) as parties:
        assert all(map(parties.plays, range(3)))
        results = parties._team.run(
            steps.echo, each=lambda roles: ([big[0] + roles, big[:, ::2]],), on_event=listen
        )
    assert list(results) == ([0] if mode == "plain" else [0, 1, 2])
    for number, (own, strided) in results.items():
        assert np.array_equal(own, big[0] + (7 if mode == "plain" else 1 << number))
        assert np.array_equal(strided, big[:, ::2])
        assert [event for n, event, _ in events if n == number] == ["before", "after"]
    assert {thread for *_, thread in events} == {threading.get_ident()}
    assert_closed(parties)


@three
def test_failures_that_leave_the_parties_in_step(mode):
    with trefoil.Parties(mode) as parties:
        with pytest.raises(ValueError, match="refuses"):
            parties._team.run(steps.fail_at, (0, 1, 2), True)
        assert_usable(parties)
        with pytest.raises(trefoil.RangeError):
            parties._team.run(steps.fail_at_reading, 1)
        assert_usable(parties)


@three
@pytest.mark.parametrize(("numbers", "others_gather"), [((2,), True), ((0, 1), False)])
def test_other_failures_give_the_root_cause(mode, numbers, others_gather):
    with trefoil.Parties(mode) as parties:
        with pytest.raises(ValueError, match=f"party {list(numbers)} refuses"):
            parties._team.run(steps.fail_at, numbers, others_gather)
        assert_closed(parties)


@three
def test_a_failing_callback_cancels(mode):
    with trefoil.Parties(mode) as parties:
        with pytest.raises(trefoil.InputError, match="from a callback"):
            parties._team.run(steps.gather_for_ever, on_event=lambda *_: assert_usable(parties))
        assert_closed(parties)


def test_a_worker_that_dies_is_named():
    with trefoil.Parties("local") as parties:
        pids = pids_of(parties)
        with pytest.raises(trefoil.OperatingSystemError, match="party 1 ended by a signal"):
            parties._team.run(steps.die, 1)
    assert not any(map(is_running, pids))


def test_workers_keep_to_themselves_and_leave_nothing(tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    monkeypatch.delenv("TREFOIL_CLUSTER", raising=False)
    threads, files = threading.active_count(), len(os.listdir("/proc/self/fd"))
    with ThreadPoolExecutor(1) as pool:
        parties = pool.submit(trefoil.Parties, timeout=PATIENCE).result()
    with parties:
        assert parties.mode == "local"
        assert not list(scratch.iterdir())
        monkeypatch.chdir(tmp_path)
        workers = parties._team.run(steps.about_process)
        for number, about in workers.items():
            assert os.getpgid(about["pid"]) == about["pid"]
            assert (about["folder"], about["core"]) == (str(tmp_path), (0, 0))
            assert [f for f in about["files"] if ".key" in f] == [f"party{number}.key (deleted)"]
    assert not any(os.path.exists(f"/proc/{about['pid']}") for about in workers.values())
    assert (threading.active_count(), len(os.listdir("/proc/self/fd"))) == (threads, files)


def test_local_mode_with_given_keys(tmp_path, monkeypatch):
    monkeypatch.setenv("TREFOIL_CLUSTER", "unused.ini")
    keys = make_keys(tmp_path)
    with trefoil.Parties(keys=keys) as parties:
        assert_usable(parties)
    (keys / "party2.key").unlink()
    with pytest.raises(trefoil.InputError, match=r"cannot read .*party2\.key"):
        trefoil.Parties(keys=keys)


@three
def test_objects_are_closed(mode, tmp_path):
    with trefoil.Parties(mode) as parties:
        first, second = parties._team.new_key(), parties._team.new_key()
        for key in first, second:
            parties._team.run(steps.keep, key, tmp_path)
        parties._team.drop(first)
        assert_usable(parties)
        assert sorted(os.listdir(tmp_path)) == [f"{first}.{n}" for n in range(3)]
    assert len(os.listdir(tmp_path)) == 6


def test_parties_that_are_forgotten_end():
    pids = pids_of(trefoil.Parties("local"))
    gc.collect()
    wait_until(lambda: not any(map(is_running, pids)))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"mode": "cloud"}, "the mode must be"),
        ({"mode": "sim", "keys": "folder"}, "keys is for"),
        ({"mode": "sim", "precision": 40}, "the precision must be 10 to 24"),
        ({"mode": "sim", "precision": 2**32 + 18}, "precision must be from"),
        ({"mode": "sim", "seed": 0}, "the seed must be from 1"),
        ({"mode": "sim", "timeout": 0}, "the timeout must be above 0"),
        ({"mode": "plain", "rounding": "up"}, "'random' or 'exact'"),
        ({"mode": "local", "cublas": ""}, "the path of cuBLAS is empty"),
        ({"mode": "local", "seed": 1}, "a seed would make"),
        ({"mode": trefoil.Cluster("none.ini", party=3, key="k")}, "from 0 to 2"),
        ({"mode": trefoil.Cluster("none.ini", party=0, key="k")}, "cannot read none.ini"),
    ],
)
def test_bad_options(arguments, message):
    with pytest.raises(ValueError, match=message) as caught:
        trefoil.Parties(**arguments)
    assert isinstance(caught.value, trefoil.InputError)


def test_a_warning_of_the_device_is_a_runtime_warning():
    with pytest.warns(RuntimeWarning, match="^no cuBLAS$"):
        _party.native_options({}).warn(None, b"no cuBLAS")


def test_a_cluster_goes_on_after_a_common_refusal(tmp_path):
    def program(parties, number):
        assert [n for n in range(3) if parties.plays(n)] == [number]
        with pytest.raises(ValueError, match="refuses"):
            parties._team.run(steps.fail_at, (0, 1, 2), True)
        return parties._team.run(steps.gather, number + 5)

    assert on_a_cluster(make_keys(tmp_path), program) == [{n: [5, 6, 7]} for n in range(3)]


def test_a_cluster_hears_of_one_party_s_failure(tmp_path):
    outcomes = on_a_cluster(
        make_keys(tmp_path), lambda parties, _: parties._team.run(steps.fail_at, (1,), True)
    )
    assert list(map(type, outcomes)) == [trefoil.PeerError, ValueError, trefoil.PeerError]


def test_a_cluster_learns_nothing_from_a_failure_at_reading(tmp_path):
    first, second, third = on_a_cluster(
        make_keys(tmp_path), lambda parties, _: parties._team.run(steps.fail_at_reading, 1)
    )
    assert (first, type(second), third) == ({0: None}, trefoil.RangeError, {2: None})


def test_absent_peers_are_named_and_the_wait_holds_no_gil(tmp_path):
    keys = make_keys(tmp_path)
    with ThreadPoolExecutor(1) as pool:
        job = pool.submit(trefoil.Parties, cluster_member(keys, 0), timeout=1)
        turns = 0
        while not job.done():
            time.sleep(0.001)
            turns += 1
    assert isinstance(job.exception(), trefoil.PeerError)
    assert "never started" in str(job.exception())
    assert turns > 20


BUSY = """
    import sys, steps, trefoil
    with trefoil.Parties(sys.argv[1]) as parties:
        parties._team.run(steps.gather_for_ever, on_event=lambda number, pid: print(pid))
"""


@pytest.mark.parametrize(("mode", "count"), [("sim", 3), ("local", 3), ("plain", 1)])
def test_ctrl_c_ends_a_step(mode, count):
    with script(BUSY, mode) as process:
        pids = [int(process.stdout.readline()) for _ in range(count)]
        interrupt(process)
    assert not any(map(is_running, pids))


def test_ctrl_c_ends_the_wait_for_peers(tmp_path):
    source = """
        import pathlib, sys, support, trefoil
        trefoil.Parties(support.cluster_member(pathlib.Path(sys.argv[1]), 0), timeout=3600)
    """

    def has_sockets():
        names = Path(f"/proc/{process.pid}/task").glob("*/comm")
        try:
            return any("ZMQ" in name.read_text() for name in names)
        except (FileNotFoundError, ProcessLookupError):  # a thread ended after it was listed
            return False

    with script(source, make_keys(tmp_path)) as process:
        wait_until(has_sockets)
        interrupt(process)


def test_ctrl_c_is_heeded_whichever_thread_gets_it(tmp_path):
    source = """
        import pathlib, signal, sys, threading, support, trefoil
        def interrupt():
            signal.pthread_kill(threading.get_ident(), signal.SIGINT)
        threading.Timer(0.3, interrupt).start()
        trefoil.Parties(support.cluster_member(pathlib.Path(sys.argv[1]), 0), timeout=3600)
    """
    with script(source, make_keys(tmp_path)) as process:
        _, complaints = process.communicate(timeout=PATIENCE)
    assert complaints.count("Traceback") == 1
    assert complaints.endswith("KeyboardInterrupt\n")


def test_workers_die_with_their_parent():
    with script(BUSY, "local") as process:
        pids = [int(process.stdout.readline()) for _ in range(3)]
    wait_until(lambda: not any(map(is_running, pids)))


@three
def test_exit_without_closing(mode):
    source = """
        import os, sys, steps, trefoil, warnings
        warnings.simplefilter("ignore", DeprecationWarning)  # of a fork beside threads
        parties = trefoil.Parties(sys.argv[1])
        if not os.fork():
            parties.close()
            sys.exit()
        os.wait()
        parties._team.run(steps.gather, 0)
        print(*(about["pid"] for about in parties._team.run(steps.about_process).values()))
    """
    with script(source, mode) as process:
        pids, complaints = process.communicate(timeout=PATIENCE)
    assert (process.returncode, complaints, len(pids.split())) == (0, "", 3)
    assert not any(map(is_running, pids.split()))
