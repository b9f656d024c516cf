"""The parties that a process stands for. Each has a thread, so that the caller's stays free for
Ctrl-C and for events. The thread does the party's steps, or passes them to a worker process."""

import abc
import atexit
import contextlib
import os
import queue
import signal
import socket
import subprocess
import sys
import threading
import time
import weakref
from collections.abc import Iterable, Sequence

from trefoil import _native, _party, _wire
from trefoil._party import Call, Message, Outcome, Party
from trefoil.errors import CancelledError, Error, OperatingSystemError

Inbox = queue.SimpleQueue[tuple[int, Message]]

GRACE_SECONDS = 3.0  # for a party to end by itself


class Member(abc.ABC):
    def __init__(self, number: int, roles: int, inbox: Inbox) -> None:
        self.number = number
        self.roles = roles
        self._inbox = inbox
        self._calls: queue.SimpleQueue[Call | None] = queue.SimpleQueue()
        self.thread = threading.Thread(target=self._serve, name=f"trefoil-{number}", daemon=True)
        self.thread.start()
        _everyone.add(self)

    def submit(self, call: Call | None) -> None:
        """The call's messages go to the inbox, an Outcome last. None ends the party."""
        self._calls.put(call)

    def _report(self, message: Message) -> None:
        self._inbox.put((self.number, message))

    def _serve(self) -> None:
        try:
            while call := self._calls.get():
                self._report(self._perform(call))
                del call  # its arrays are not kept while the party is idle
        finally:
            self._close()

    @abc.abstractmethod
    def _perform(self, call: Call) -> Outcome: ...

    @abc.abstractmethod
    def _close(self) -> None: ...

    @abc.abstractmethod
    def cancel(self) -> None: ...

    @abc.abstractmethod
    def kill(self) -> None:
        """Ends the party by force, if that can be done."""


class ThreadMember(Member):
    def __init__(self, party: Party, inbox: Inbox) -> None:
        self._party = party
        super().__init__(party.number, party.roles, inbox)

    def _perform(self, call: Call) -> Outcome:
        return self._party.perform(call, self._report)

    def _close(self) -> None:
        self._party.close()

    def cancel(self) -> None:
        self._party.cancel()

    def kill(self) -> None:
        pass


def _current_folder() -> str | None:
    try:
        return os.getcwd()
    except FileNotFoundError:
        return None


class ProcessMember(Member):
    def __init__(self, number: int, inbox: Inbox, descriptors: Sequence[int]) -> None:
        """The worker inherits the open files `descriptors`."""
        self._killed = False
        self._stdin_lock = threading.Lock()  # one thread may cancel while another closes
        self._link, far_end = socket.socketpair()
        self._link.setblocking(True)
        search_path = [path for path in sys.path if os.path.isabs(path) or _current_folder()]
        environment = os.environ | {
            "PYTHONPATH": os.pathsep.join(map(os.path.abspath, search_path)),
            "TREFOIL_LIBRARY": _native.LIBRARY_PATH,
            "OPENBLAS_NUM_THREADS": "1",  # NumPy computes nothing there
        }
        arguments = map(str, (number, os.getpid(), far_end.fileno()))
        with far_end:
            self._process = subprocess.Popen(
                [sys.executable, "-m", "trefoil._worker", *arguments],
                bufsize=0,
                stdin=subprocess.PIPE,
                pass_fds=[far_end.fileno(), *descriptors],
                cwd="/",  # -m would let files in the current folder stand in for modules
                env=environment,
                start_new_session=True,  # out of reach of the terminal's Ctrl-C
            )
        super().__init__(number, 1 << number, inbox)

    def _perform(self, call: Call) -> Outcome:
        try:
            _wire.send(self._link, _wire.pack((_current_folder(), call)))
            while True:
                message: Message = _wire.unpack(_wire.receive(self._link))
                if isinstance(message, Outcome):
                    return message
                self._report(message)
        except ConnectionError:
            return Outcome(error=self._cause_of_death(), in_step=False)
        except Exception as error:
            return Outcome(error=error, in_step=False)

    def _cause_of_death(self) -> Error:
        status = self._process.wait()
        if self._killed:
            return CancelledError(f"party {self.number} was stopped")
        how = f"by a signal: {signal.strsignal(-status)}" if status < 0 else f"with status {status}"
        return OperatingSystemError(f"party {self.number} ended {how}")

    def _close(self) -> None:
        with self._link, contextlib.suppress(OSError):
            self._link.shutdown(socket.SHUT_RDWR)
        self._process.wait()
        with self._stdin_lock:
            if self._process.stdin:
                self._process.stdin.close()

    def cancel(self) -> None:
        with self._stdin_lock, contextlib.suppress(BrokenPipeError):  # if the worker has ended
            if self._process.stdin and not self._process.stdin.closed:
                self._process.stdin.write(b"c")

    def kill(self) -> None:
        self._killed = True
        self._process.kill()


def _wait(members: Iterable[Member], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    for member in members:
        member.thread.join(max(0, deadline - time.monotonic()))


def stop(members: Sequence[Member]) -> None:
    """Cancels the parties' work and ends them. A thread may need longer to get there."""
    try:
        for member in members:
            member.submit(None)
            member.cancel()
        _wait(members, GRACE_SECONDS)
    finally:
        for member in members:
            member.kill()


def dismiss(members: Iterable[Member]) -> None:
    """Lets parties that nobody closed finish and end. It takes no lock, as a finalizer must not."""
    for member in members:
        member.submit(Call(_party.finish))
        member.submit(None)


_everyone: weakref.WeakSet[Member] = weakref.WeakSet()
os.register_at_fork(after_in_child=_everyone.clear)


@atexit.register
def _end_everyone() -> None:
    members = list(_everyone)
    dismiss(members)
    _wait(members, GRACE_SECONDS)
    stop(members)
    _wait(members, GRACE_SECONDS)
