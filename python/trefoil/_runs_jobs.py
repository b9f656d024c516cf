"""The caller's side of a session, with a model or without one: its parties, and running a job."""

from __future__ import annotations

import contextlib
import weakref
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, cast

from trefoil import _jobs, _watch
from trefoil._convert import Array
from trefoil._jobs import Order, Report
from trefoil._parts import Part
from trefoil._watch import OnToken, Watching
from trefoil.errors import ClosedError, InputError
from trefoil.parties import Cluster, Mode, Parties, PartyOptions


class RunsJobs:
    _resources: contextlib.ExitStack

    def __init__(self, progress: Watching) -> None:
        self.report: Report = {}  # the latest job's figures
        self._progress = progress
        self._is_closed = False

    def _start(
        self, stack: contextlib.ExitStack, mode: Mode | Parties | None, options: PartyOptions
    ) -> None:
        if isinstance(mode, Parties) and options:
            raise InputError("Parties that exist have their options already")
        self.parties = (
            mode if isinstance(mode, Parties) else stack.enter_context(Parties(mode, **options))
        )
        self._key = self.parties._team.new_key()
        stack.callback(weakref.finalize(self, self.parties._team.drop, self._key))

    def _check_open(self) -> None:
        if self._is_closed:
            raise ClosedError("the session is closed")

    @contextlib.contextmanager
    def _describing(self) -> Iterator[None]:
        """On a cluster the peers must hear of a refusal, or they take the next job for it."""
        self._check_open()
        self.report = {}
        try:
            yield
        except Exception:
            if isinstance(self.parties.mode, Cluster) and not self.parties.closed:
                self.parties._team.run(_jobs.refuse, self._key)
            raise

    def _summary(self, order: Order, parts: list[Part]) -> Report | None:
        """Runs a job on tables."""
        return cast(Report | None, self._run(order, parts)[0])

    def _run(
        self, order: Order, parts: list[Part], watchers: int = 0, on_token: OnToken = None
    ) -> list[Array | None]:
        """One of the `watchers` tells of the progress and the tokens, if this process plays any."""
        team = self.parties._team
        numbers = [member.number for member in team.members]
        watcher = next((n for n in numbers if watchers >> n & 1), numbers[0])
        order = replace(
            order,
            watched_by=watcher if self._progress else None,
            tokens_told_by=None if on_token is None else watcher,
        )
        with _watch.listening(self._progress, numbers[0], on_token) as listen:
            outcomes = team.run(
                _jobs.run_job,
                self._key,
                order,
                each=lambda roles: ([part.seen_by(roles) for part in parts],),
                on_event=listen,
            )
            reports, results = zip(*outcomes.values(), strict=True)
            self.report = reports[0]
        return [next((x for x in got if x is not None), None) for got in zip(*results, strict=True)]

    def close(self) -> None:
        """Ends the session and, if it made them, its parties."""
        self.__exit__(None, None, None)

    def __exit__(self, *failure: Any) -> None:
        self._is_closed = True
        self._resources.__exit__(*failure)


class TableSession(RunsJobs):
    """For the jobs on raw tables that need no model."""

    def __init__(self, mode: Mode | Parties | None, progress: Watching) -> None:
        super().__init__(progress)
        with contextlib.ExitStack() as stack:
            self._start(stack, mode, {})
            one_host = not isinstance(self.parties.mode, Cluster)
            self.parties._team.run(_jobs.open_tables, self._key, one_host)
            self._resources = stack.pop_all()

    def __enter__(self) -> TableSession:
        return self
