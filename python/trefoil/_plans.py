"""A party's steps for secret tensors: taking values in, compiling programs and running them."""

import ctypes
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from trefoil import _convert, _graph, _native
from trefoil._convert import Array
from trefoil._graph import Graph, Instruction, Program, Type
from trefoil._native import Handle, lib
from trefoil._party import Party
from trefoil.errors import Error, InputError, PeerError, RangeError


class Plan(Handle):
    def __init__(self, party: Party, graph: Graph) -> None:
        super().__init__(lib.trf_compile(party.handle, graph), lib.trf_plan_free)
        self.fed: dict[bytes, int] = {}  # the key of the values that each input holds
        if not self._as_parameter_:
            raise party.error()


def plan_to_keep(party: Party, source: Instruction) -> Plan:
    """A plan that only takes in one secret or parameter."""
    with Graph() as graph:
        lib.trf_output_shared(graph.build((source,)), b"shares")
        return Plan(party, graph)


def _checked(party: Party, owner: int, given: Array | None) -> Array:
    """The owner's values, if an input would take them."""
    if given is None:
        raise InputError(f"party {owner} is the owner, so it must give values and not None")
    values = _convert.array(given)
    type_ = Type(values.shape, _convert.kind_of(values.dtype))
    with plan_to_keep(party, Instruction("secret", (), (type_, owner))) as plan:
        party.check(lib.trf_feed(plan, _graph.secret_name(0), *_convert.c_array(values)))
    return values


def announce(party: Party, owner: int, given: Array | None) -> tuple[Type, Array | None]:
    """The owner checks its values and tells the others their type, or that it refuses them.

    A bad value is thus found before any run, and leaves the parties in step.
    """
    values, refusal = None, None
    notice = (ctypes.c_int64 * (2 + _native.MAX_RANK))(-1)  # the rank, the kind and the shape
    if party.roles >> owner & 1:
        try:
            values = _checked(party, owner, given)
            notice[: 2 + values.ndim] = [values.ndim, _convert.kind_of(values.dtype), *values.shape]
        except Error as error:
            refusal = error
    party.check(lib.trf_party_announce(party.handle, owner, notice, ctypes.sizeof(notice)))
    rank, kind, *shape = notice
    if rank < 0:
        with party.in_step():
            raise refusal or PeerError(
                f"party {owner}'s values were refused; its own error says why"
            )
    return Type(tuple(shape[:rank]), kind), values


def publish(party: Party, owner: int, items: list[bytes]) -> list[bytes]:
    """The owner's items, at every party. The others give as many, which are not looked at."""
    sizes = (ctypes.c_int64 * len(items))(*map(len, items))
    party.check(lib.trf_party_announce(party.handle, owner, sizes, ctypes.sizeof(sizes)))
    told = []
    for item, size in zip(items, sizes, strict=True):
        buffer = ctypes.create_string_buffer(item if party.roles >> owner & 1 else b"", size)
        party.check(lib.trf_party_announce(party.handle, owner, buffer, size))
        told.append(buffer.raw)
    return told


def take_secret(party: Party, key: int, owner: int, given: Array | None) -> Type:
    type_, values = announce(party, owner, given)
    if values is not None:
        party.objects[key] = values.copy()  # the caller may change its array before a run
    return type_


def compile_program(party: Party, key: int, program: Program) -> None:
    with party.in_step(), Graph() as graph:
        graph.build(program)
        party.objects[key] = Plan(party, graph)


class Answer(NamedTuple):
    results: list[Array]
    warnings: list[str]


def run(party: Party, key: int, secrets: Sequence[int], wanted: Sequence[Type]) -> Answer:
    """Feeds those of the secrets that this party has, runs, and reads the `wanted` results."""
    plan: Plan = party.objects[key]
    answer = Answer([], [])
    for index, secret in enumerate(secrets):
        name = _graph.secret_name(index)
        if secret in party.objects and plan.fed.get(name) != secret:
            plan.fed.pop(name, None)
            party.check(lib.trf_feed(plan, name, *_convert.c_array(party.objects[secret])))
            plan.fed[name] = secret
            if warning := lib.trf_input_warning(plan, name):
                answer.warnings.append(f"'{name.decode()}': {warning.decode()}")
    party.check(lib.trf_run(plan))

    # The peers can time this party, so it reads every result even after an overflow.
    failures = []
    for index, (shape, kind) in enumerate(wanted):
        answer.results.append(result := np.empty(shape, _convert.DTYPE_OF_KIND[kind]))
        if lib.trf_read(plan, _graph.result_name(index), *_convert.c_array(result)):
            failures.append(party.error())
    if failures:
        with party.in_step(RangeError):
            raise failures[0]
    return answer


def traffic(party: Party, key: int) -> tuple[int, int]:
    cost = _native.Cost()
    lib.trf_plan_cost(party.objects[key], ctypes.byref(cost))
    return cost.bytes, cost.rounds
