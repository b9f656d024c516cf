"""A party of local mode: `python -m trefoil._worker NUMBER PARENT_PID SOCKET`.

It does the calls that come over the socket. A byte on its standard input cancels its work.
"""

import contextlib
import os
import resource
import select
import socket
import sys
import threading

from trefoil import _wire
from trefoil._party import Message, Outcome, Party
from trefoil.errors import InternalError

_WATCH_MILLISECONDS = 200


def _watch(party: Party, parent: int) -> None:
    # PR_SET_PDEATHSIG would fire when the thread that started this process ends. The pipe alone
    # will not do either, since a fork of the parent may keep it open.
    pipe = select.poll()
    pipe.register(sys.stdin, select.POLLIN)
    while os.getppid() == parent:
        if pipe.poll(_WATCH_MILLISECONDS):
            if not os.read(sys.stdin.fileno(), 1):
                break
            party.cancel()
    os._exit(1)


def _serve(party: Party, link: socket.socket) -> None:
    def report(message: Message) -> None:
        _wire.send(link, _wire.pack(message))

    request = _wire.receive(link)
    try:
        folder, call = _wire.unpack(request)
        if folder:
            os.chdir(folder)
        answer = _wire.pack(party.perform(call, report))
    except Exception as error:
        failure = InternalError(f"party {party.number} cannot take or answer a call: {error}")
        answer = _wire.pack(Outcome(error=failure, in_step=False))
    _wire.send(link, answer)


def main() -> None:
    # A core file would hold keys, shares and inputs.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    number, parent, descriptor = map(int, sys.argv[1:])
    party = Party(number, 1 << number)
    threading.Thread(target=_watch, args=(party, parent), daemon=True).start()
    with (
        contextlib.closing(party),
        socket.socket(fileno=descriptor) as link,
        contextlib.suppress(ConnectionError),
    ):
        link.setblocking(True)
        while True:
            _serve(party, link)


if __name__ == "__main__":
    main()
