"""Steps for test_parties.py, in a module that workers can import."""

import contextlib
import ctypes
import os
import resource
import signal

from trefoil import RangeError
from trefoil._native import lib


def gather(party, own):
    items = (ctypes.c_int64 * 3)()
    items[party.number] = own
    party.check(lib.trf_party_gather(party.handle, items, 8))
    return list(items)


def echo(party, value):
    party.emit("before")
    party.emit("after")
    return value


def about_process(party):
    files = []
    for name in os.listdir("/proc/self/fd"):
        # A descriptor may be closed by now: that of a listing is, this thread's or another's.
        with contextlib.suppress(FileNotFoundError):
            files.append(os.path.basename(os.readlink(f"/proc/self/fd/{name}")))
    core = resource.getrlimit(resource.RLIMIT_CORE)
    return {"pid": os.getpid(), "folder": os.getcwd(), "core": core, "files": files}


def fail_at(party, numbers, others_gather):
    if party.number in numbers:
        raise ValueError(f"party {party.number} refuses")
    if others_gather:
        gather(party, 0)


def fail_at_reading(party, number):
    gather(party, 0)
    with party.in_step(RangeError):
        if party.number == number:
            raise RangeError("no result")


def die(party, number):
    if party.number == number:
        os.kill(os.getpid(), signal.SIGKILL)
    gather(party, 0)


def gather_for_ever(party):
    party.emit(os.getpid())
    while True:
        gather(party, 0)


class Witness:
    def __init__(self, path):
        self.path = path

    def close(self):
        self.path.touch()


def keep(party, key, folder):
    party.objects[key] = Witness(folder / f"{key}.{party.number}")


def objects(party):
    return sorted(type(value).__name__ for value in party.objects.values())
