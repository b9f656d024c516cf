"""Running expressions at the parties, with a cache of plans so that a loop compiles once."""

import itertools
import threading
import warnings
import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from trefoil import _graph, _plans
from trefoil._convert import Array
from trefoil._graph import Node, Program, Type
from trefoil._team import Team

CACHED_PLANS = 8


def for_owner(owner: int, values: ArrayLike | None, roles: int) -> tuple[Array | None]:
    """A step's last argument: the values at their owner, and None at the other parties."""
    return (np.asanyarray(values) if values is not None and roles >> owner & 1 else None,)


def one_of(results: dict[int, Any]) -> Any:
    """The result of a step that gives the same at every party."""
    return next(iter(results.values()))


class Runner:
    def __init__(self, team: Team) -> None:
        self.team = team
        self.copies = itertools.count(1)  # numbers the deep copies of parameters
        self._plans: dict[Program, int] = {}  # their keys, the most recently used last
        self._lock = threading.Lock()

    def secret(self, values: ArrayLike | None, owner: int) -> tuple[Node, Type]:
        key = self.team.new_key()
        results = self.team.run(
            _plans.take_secret, key, owner, each=lambda roles: for_owner(owner, values, roles)
        )
        type_: Type = one_of(results)
        node = Node("secret", (), (type_, owner))
        node.key = key
        weakref.finalize(node, self.team.drop, key)
        return node, type_

    def _prepare(
        self, outputs: Sequence[Node], to: int, update: Node | None
    ) -> tuple[int, list[int]]:
        """The keys of the plan and of its secrets."""
        nodes = _graph.needed_for([Node("outputs", outputs, (to,)), *([update] if update else [])])
        if any(node.op == "parameter" for node in nodes):
            nodes.append(Node("guard_parameters", (), (update is not None,)))
        program = _graph.program_of(nodes)
        key = self._plans.pop(program, None)
        if key is None:
            if len(self._plans) == CACHED_PLANS:
                self.team.drop(self._plans.pop(next(iter(self._plans))))
            key = self.team.new_key()
            self.team.run(_plans.compile_program, key, program)
        self._plans[program] = key
        return key, [node.key for node in nodes if node.key is not None]

    def run(
        self, outputs: Sequence[Node], types: Sequence[Type], to: int, update: Node | None
    ) -> list[Array] | None:
        """One run, in which `update` assigns parameters. None if no recipient is played here."""
        recipients = to & self.team.roles
        reader = recipients & -recipients  # the first: all would read the same
        with self._lock:
            key, secrets = self._prepare(outputs, to, update)
            answers = self.team.run(
                _plans.run, key, secrets, each=lambda roles: (types if roles & reader else (),)
            )
        for answer in answers.values():
            for warning in answer.warnings:
                warnings.warn(warning, RuntimeWarning, stacklevel=4)
        return next((answer.results for answer in answers.values() if answer.results), None)

    def traffic(self, outputs: Sequence[Node], to: int) -> tuple[int, int]:
        with self._lock:
            key, _ = self._prepare(outputs, to, None)
            counts: tuple[int, int] = one_of(self.team.run(_plans.traffic, key))
        return counts
