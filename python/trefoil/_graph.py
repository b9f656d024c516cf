"""Lazy expressions, and the C graphs that they become.

A Node is an op that has not been built yet. A program is a flat list of such ops that holds no
secret values, so it can go to any party, and two computations of one structure have equal programs.
"""

import ctypes
import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from trefoil import _convert, _native
from trefoil._native import Handle, lib

_serials = itertools.count()


class Node:
    """`op` is a key of _BUILDERS, or else trf_OP takes the operands and then the attributes."""

    def __init__(self, op: str, operands: Sequence["Node"], attributes: tuple[Any, ...]) -> None:
        self.op = op
        self.operands = operands
        self.attributes = attributes
        self.serial = next(_serials)
        self.key: int | None = None  # of a secret's values, in its owner's Party.objects


class Instruction(NamedTuple):
    op: str
    operands: tuple[int, ...]  # places in the program
    attributes: tuple[Any, ...]


Program = tuple[Instruction, ...]


def needed_for(roots: Iterable[Node]) -> list[Node]:
    """The roots and all that they depend on, in the order in which they were made."""
    found: set[Node] = set()
    waiting = list(roots)
    while waiting:
        node = waiting.pop()
        if node not in found:
            found.add(node)
            waiting += node.operands
    return sorted(found, key=lambda node: node.serial)


def program_of(nodes: Sequence[Node]) -> Program:
    place = {node: index for index, node in enumerate(nodes)}
    return tuple(
        Instruction(node.op, tuple(place[x] for x in node.operands), node.attributes)
        for node in nodes
    )


def secret_name(index: int) -> bytes:
    return b"secret %d" % (index + 1)


def result_name(index: int) -> bytes:
    return b"result %d" % (index + 1)


class Graph(Handle):
    def __init__(self) -> None:
        super().__init__(lib.trf_graph_new(), lib.trf_graph_free)
        self.secrets = 0

    def check(self) -> None:
        error: _native.Error = lib.trf_graph_error(self).contents
        if error.status:
            raise error.exception()

    def build(self, program: Program) -> Any:
        """The last instruction's result: a tensor's address, or a list of those and None."""
        results: list[Any] = []
        for op, places, attributes in program:
            operands = [results[place] for place in places]
            if op in _BUILDERS:
                results.append(_BUILDERS[op](self, operands, *attributes))
            else:
                results.append(getattr(lib, "trf_" + op)(*operands, *attributes))
            self.check()
        return results[-1]

    def ops(self) -> list[str]:
        count = lib.trf_graph_list(self, None, 0)
        tensors = (ctypes.c_void_p * count)()
        lib.trf_graph_list(self, tensors, count)
        self.check()
        return [lib.trf_tensor_op(tensor).decode() for tensor in tensors]


class Type(NamedTuple):
    shape: tuple[int, ...]
    kind: int


def result_types(program: Program) -> list[Type | None]:
    """The types of the last instruction's results, from a graph that is then thrown away."""
    with Graph() as graph:
        results = graph.build(program)
        return [
            Type(lib.trf_tensor_shape(x).as_tuple(), lib.trf_tensor_kind(x)) if x else None
            for x in (results if isinstance(results, list) else [results])
        ]


# ---- Ops whose arguments need more than passing on. Each takes the graph and the operands. ----

Fields = tuple[tuple[str, Any], ...]  # of an options struct

OVERFLOW_PARAMETER = "trefoil:overflowed"


def _c_list(element: Any, items: Sequence[Any]) -> Any:
    return (element * len(items))(*items)


def _secret(graph: Graph, _: list[int], type_: Type, owner: int) -> Any:
    graph.secrets += 1
    name, shape = secret_name(graph.secrets - 1), _convert.c_shape(type_.shape)
    return lib.trf_input_kind(graph, name, shape, 1 << owner, type_.kind)


def _constant(graph: Graph, _: list[int], shape: tuple[int, ...], dtype: int, data: bytes) -> Any:
    return lib.trf_constant(graph, _convert.c_shape(shape), dtype, data)


def _parameter(
    graph: Graph, _: list[int], name: str, shape: tuple[int, ...], fields: Fields
) -> Any:
    options = ctypes.byref(_native.ParameterOptions(**dict(fields)))
    return lib.trf_parameter(graph, _convert.text(name), _convert.c_shape(shape), options)


def _transpose(_: Graph, operands: list[int], order: tuple[int, ...]) -> Any:
    return lib.trf_transpose(*operands, _c_list(ctypes.c_int, order))


def _concat(_: Graph, operands: list[int], axis: int) -> Any:
    return lib.trf_concat(_c_list(ctypes.c_void_p, operands), len(operands), axis)


def _pad(_: Graph, operands: list[int], before: tuple[int, ...], after: tuple[int, ...]) -> Any:
    return lib.trf_pad(*operands, _c_list(ctypes.c_int64, before), _c_list(ctypes.c_int64, after))


def _shaped(function: Any) -> Callable[..., Any]:
    return lambda _, operands, shape: function(*operands, _convert.c_shape(shape))


def _windowed(function: Any) -> Callable[..., Any]:
    return lambda _, operands, fields: function(
        *operands, ctypes.byref(_native.Window(**dict(fields)))
    )


def _loss_and_softmax(_: Graph, operands: list[int], axis: int, mode: int) -> list[int | None]:
    softmax = ctypes.c_void_p()
    loss = lib.trf_softmax_with_cross_entropy(*operands, axis, mode, ctypes.byref(softmax))
    return [loss, softmax.value]


def _top_k(_: Graph, operands: list[int], k: int, axis: int, largest: bool) -> list[int | None]:
    indices = ctypes.c_void_p()
    values = lib.trf_top_k(*operands, k, axis, largest, ctypes.byref(indices))
    return [values, indices.value]


def _shuffle(_: Graph, operands: list[int]) -> list[int | None]:
    tensors = _c_list(ctypes.c_void_p, operands)
    lib.trf_shuffle(tensors, len(operands), tensors)
    return list(tensors)


def _gradients(_: Graph, operands: list[int], has_upstream: bool) -> list[int | None]:
    y, *xs = operands
    upstream = xs.pop() if has_upstream else None
    gradients = (ctypes.c_void_p * len(xs))()
    lib.trf_gradients(y, upstream, _c_list(ctypes.c_void_p, xs), len(xs), gradients)
    return list(gradients)


def _decompose(graph: Graph, operands: list[int]) -> int:
    lib.trf_graph_decompose(graph)
    return operands[0]


def _optimize(graph: Graph, operands: list[int], fields: Fields) -> Any:
    options = ctypes.byref(_native.OptimizerOptions(**dict(fields)))
    return lib.trf_optimize(graph, *operands, options)


def _outputs(_: Graph, operands: list[int], to: int) -> None:
    for index, tensor in enumerate(operands):
        lib.trf_output(tensor, result_name(index), to)


def _guard_parameters(graph: Graph, _: list[int], assigns: bool) -> None:
    """Once a run that assigns parameters has overflowed, so has every run that reads one."""
    fields = ("dtype", _native.F64), ("frozen", True)
    so_far = _parameter(graph, [], OVERFLOW_PARAMETER, (1,), fields)
    lib.trf_overflow_if(so_far)
    if assigns:
        lib.trf_assign(so_far, lib.trf_cast(lib.trf_overflowed(graph), _native.REAL))


_BUILDERS: dict[str, Callable[..., Any]] = {
    "secret": _secret,
    "constant": _constant,
    "parameter": _parameter,
    "transpose": _transpose,
    "concat": _concat,
    "pad": _pad,
    "reshape": _shaped(lib.trf_reshape),
    "broadcast_to": _shaped(lib.trf_broadcast_to),
    "conv": _windowed(lib.trf_conv),
    "conv_transpose": _windowed(lib.trf_conv_transpose),
    "max_pool": _windowed(lib.trf_max_pool),
    "average_pool": _windowed(lib.trf_average_pool),
    "softmax_with_cross_entropy": _loss_and_softmax,
    "top_k": _top_k,
    "shuffle": _shuffle,
    "gradients": _gradients,
    "pick": lambda _, operands, index: operands[0][index],
    "decompose": _decompose,
    "optimize": _optimize,
    "outputs": _outputs,
    "guard_parameters": _guard_parameters,
}
