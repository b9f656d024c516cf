"""The caller's side of a call: running a step at each party that this process stands for."""

import itertools
import os
import queue
import threading
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from trefoil import _members, _party
from trefoil._members import Inbox, Member
from trefoil._party import Call, Event, Message, Outcome, RollCall
from trefoil.errors import CancelledError, ClosedError, InputError, PeerError

Result = TypeVar("Result")
Listener = Callable[[int, Any], object]  # takes a party's number and what it emitted


def _root_cause(outcomes: Iterable[Outcome]) -> BaseException | None:
    """The first failure that is a party's own, or else the first complaint about a peer."""
    failures = [outcome.error for outcome in outcomes if outcome.error is not None]
    return min(
        failures,
        key=lambda error: (isinstance(error, CancelledError), isinstance(error, PeerError)),
        default=None,
    )


def _next_message(inbox: Inbox) -> tuple[int, Message]:
    """A signal that comes just before a wait, or to another thread, is handled only after it."""
    while True:
        try:
            return inbox.get(timeout=0.1)
        except queue.Empty:  # a call here would let the interrupt come with this as its context
            continue


class Team:
    def __init__(self) -> None:
        self.members: list[Member] = []
        self.inbox = Inbox()
        self.why_closed: str | None = None
        self._process = os.getpid()
        self._turn = threading.RLock()
        self._busy = False
        self._keys = itertools.count()
        self._dropped: list[int] = []

    @property
    def roles(self) -> int:
        """The set of parties whose data this process has, and whose results it gets."""
        return sum(member.roles for member in self.members)

    def new_key(self) -> int:
        """A key for Party.objects."""
        return next(self._keys)

    def drop(self, key: int) -> None:
        """Has the parties close that object before their next step. A finalizer may call it."""
        self._dropped.append(key)

    def run(
        self,
        step: Callable[..., Result],
        *common: Any,
        each: Callable[[int], tuple[Any, ...]] = lambda roles: (),
        on_event: Listener | None = None,
    ) -> dict[int, Result]:
        """Calls step(party, *common, *each(party.roles)), and returns the results by number.

        A failure raises its root cause. It closes the team, unless the step failed at all three
        parties at the same point, or within Party.in_step. Ctrl-C, like an exception from
        `on_event`, cancels the step and closes the team.
        """
        if os.getpid() != self._process:
            raise ClosedError("the parties belong to the process that made them, not to its forks")
        with self._turn:
            if self._busy:
                raise InputError("the parties cannot be used from a callback of their own work")
            if self.why_closed:
                raise ClosedError(f"the parties are closed: {self.why_closed}")
            arguments = [common + each(member.roles) for member in self.members]
            dropped = tuple(self._dropped.pop(0) for _ in range(len(self._dropped)))
            try:
                self._busy = True
                for member, own in zip(self.members, arguments, strict=True):
                    member.submit(Call(step, own, dropped))
                outcomes = self._collect(on_event)
            except BaseException:
                self.give_up("their work was interrupted")
                raise
            finally:
                self._busy = False
        if (error := _root_cause(outcomes.values())) is not None:
            raise error
        return {number: outcomes[number].result for number in sorted(outcomes)}

    def _collect(self, on_event: Listener | None) -> dict[int, Outcome]:
        outcomes: dict[int, Outcome] = {}
        in_roll_call: set[int] = set()
        while len(outcomes) < len(self.members):
            number, message = _next_message(self.inbox)
            if isinstance(message, Outcome):
                outcomes[number] = message
            elif isinstance(message, RollCall):
                in_roll_call.add(number)
            elif isinstance(message, Event) and on_event:
                on_event(number, message.payload)
            unanswered = in_roll_call and not in_roll_call.issuperset(outcomes)
            if unanswered or not all(outcome.in_step for outcome in outcomes.values()):
                self.give_up("a failure left them out of step")
        return outcomes

    def give_up(self, reason: str) -> None:
        """Ends the parties without a goodbye, and waits for that."""
        if self.why_closed or os.getpid() != self._process:
            return
        self.why_closed = reason
        _members.stop(self.members)
        for member in self.members:
            member.thread.join()

    def close(self) -> None:
        """Says goodbye, if the parties are still in step, and ends them."""
        with self._turn:
            if self.why_closed or os.getpid() != self._process:
                return
            try:
                self.run(_party.finish)
            finally:
                if not self._busy:
                    self.give_up("they have finished")
