"""Starting the parties of each mode. `options` are fields of trf_options."""

import ctypes
import os
import tempfile
from contextlib import ExitStack
from typing import Any

from trefoil import _convert, _native, _party
from trefoil._convert import PathLike
from trefoil._members import ProcessMember, ThreadMember
from trefoil._native import Handle, lib
from trefoil._party import Party
from trefoil._team import Team

NUMBERS = (0, 1, 2)


def _add_thread(team: Team, number: int, roles: int, address: int | None) -> None:
    party = Party(number, roles)
    party.adopt(address)
    team.members.append(ThreadMember(party, team.inbox))


def plain(team: Team, options: dict[str, Any]) -> None:
    address = _native.call(lib.trf_party_plain, ctypes.byref(_party.native_options(options)))
    _add_thread(team, 0, _native.PUBLIC, address)


def simulated(team: Team, options: dict[str, Any]) -> None:
    addresses = (ctypes.c_void_p * 3)()
    _native.call(lib.trf_party_simulated, ctypes.byref(_party.native_options(options)), addresses)
    for number in NUMBERS:
        _add_thread(team, number, 1 << number, addresses[number])


def member(
    team: Team, options: dict[str, Any], cluster: PathLike, number: int, key: PathLike
) -> None:
    team.members.append(ThreadMember(Party(number, 1 << number), team.inbox))
    team.run(_party.join, _convert.text(cluster), _convert.text(key), options)


def _files_in(folder: PathLike, number: int) -> list[str]:
    """A party's cluster file and key, as `trefoil keygen --local` names them."""
    return [os.path.join(folder, name) for name in ("cluster.ini", f"party{number}.key")]


def _fresh_files(open_files: ExitStack) -> list[list[int]]:
    """Each party's files of a new cluster: open, and already without a name on the disk."""
    with tempfile.TemporaryDirectory(prefix="trefoil-") as folder, ExitStack() as stack:
        keys = (ctypes.c_void_p * 3)()
        cluster = Handle(_native.call(lib.trf_cluster_local, keys), lib.trf_cluster_free)
        stack.enter_context(cluster)
        for key in keys:
            stack.callback(lib.trf_key_free, key)
        _native.call(lib.trf_cluster_save, cluster, _convert.text(f"{folder}/cluster.ini"))
        for number in NUMBERS:
            _native.call(lib.trf_key_save, keys[number], _convert.text(f"{folder}/party{number}"))
        return [
            [open_files.enter_context(open(path, "rb")).fileno() for path in _files_in(folder, n)]
            for n in NUMBERS
        ]


def local(team: Team, options: dict[str, Any], keys: PathLike | None) -> None:
    share_of_cores = (len(os.sched_getaffinity(0)) + 2) // 3
    options = {"threads": share_of_cores} | options
    paths: dict[int, list[str]] = {}
    with ExitStack() as open_files:
        inherited = _fresh_files(open_files) if keys is None else [[], [], []]
        for number in NUMBERS:
            team.members.append(ProcessMember(number, team.inbox, inherited[number]))
            fresh = [f"/proc/self/fd/{descriptor}" for descriptor in inherited[number]]
            paths[1 << number] = fresh if keys is None else _files_in(keys, number)
    team.run(_party.join, each=lambda roles: (*map(_convert.text, paths[roles]), options))
