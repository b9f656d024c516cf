"""What the tests share."""

import contextlib
import os
import signal
import subprocess
import sys
import textwrap
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

import trefoil

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
PATIENCE = 60  # seconds, after which something counts as hanging


def assert_close(actual, expected):
    assert np.shape(actual) == np.shape(expected)
    np.testing.assert_allclose(actual, expected, rtol=1e-3, atol=1e-4)


def trefoil_command(*arguments):
    return [Path(os.environ["BUILD_DIR"]) / "trefoil", *arguments]


def make_keys(folder):
    subprocess.run(trefoil_command("keygen", "--local", folder), check=True)
    return folder


def cluster_member(keys, number):
    return trefoil.Cluster(keys / "cluster.ini", party=number, key=keys / f"party{number}.key")


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


@contextlib.contextmanager
def script(source, *arguments):
    """Python that runs `source` in a process group of its own, as a terminal's job does."""
    source = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n" + (
        textwrap.dedent(source)
    )
    with subprocess.Popen(
        [sys.executable, "-u", "-c", source, *map(str, arguments)],
        cwd=HERE,
        text=True,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def softmax(x, axis=-1):
    powers = np.exp(x - x.max(axis, keepdims=True))
    return powers / powers.sum(axis, keepdims=True)


def on_a_cluster(keys, program):
    """What program(parties, number) returns or raises at each party."""

    def host(number):
        with trefoil.Parties(cluster_member(keys, number), threads=1) as parties:
            return program(parties, number)

    with ThreadPoolExecutor(3) as pool:
        return [job.exception() or job.result() for job in [pool.submit(host, n) for n in range(3)]]


def interrupt(process):
    os.killpg(process.pid, signal.SIGINT)
    _, complaints = process.communicate(timeout=PATIENCE)
    assert complaints.count("Traceback") == 1
    assert complaints.endswith("KeyboardInterrupt\n")
