"""What concerns a computation as a whole: revealing results, gradients, its ops and its traffic."""

from collections.abc import Sequence
from typing import NamedTuple

from trefoil import _convert, _graph, _native
from trefoil._convert import Array, Who
from trefoil._graph import Graph, Node
from trefoil.errors import InputError
from trefoil.tensor import Operand, Tensor, node_of, nodes_and_types, pick, run, runner_of


def reveal(*tensors: Tensor, to: Who) -> tuple[Array | None, ...]:
    """Computes the tensors in one run, and shows them to the parties `to`. The others get Nones."""
    return run(tensors, to)


def gradients(
    y: Tensor, xs: Sequence[Tensor], upstream: Operand | None = None
) -> list[Tensor | None]:
    """The gradient of (y * upstream).sum() by each of xs, or None where no gradient flows."""
    if not isinstance(xs, Sequence):
        raise InputError("gradients takes a list of tensors: gradients(y, [x])")
    runner = runner_of([y, *xs, upstream])
    operands, _ = nodes_and_types([y, *xs])
    if upstream is not None:
        operands.append(node_of(upstream))
    node = Node("gradients", operands, (upstream is not None,))
    types = _graph.result_types(_graph.program_of(_graph.needed_for([node])))
    return [
        pick(runner, node, index, type_) if type_ else None for index, type_ in enumerate(types)
    ]


def decompose(x: Tensor) -> Tensor:
    """x, in a computation whose composite ops so far, such as softmax, have become primitive ones.

    Gradients that are taken of the result follow the primitives' rules.
    """
    nodes, (type_,) = nodes_and_types([x])
    return Tensor(x._runner, Node("decompose", nodes, ()), type_)


def list_ops(*tensors: Tensor) -> list[str]:
    """The names of the ops that the tensors need, each after its operands'."""
    nodes, _ = nodes_and_types(tensors)
    with Graph() as graph:
        graph.build(
            _graph.program_of(_graph.needed_for([Node("outputs", nodes, (_native.PUBLIC,))]))
        )
        return graph.ops()


class Traffic(NamedTuple):
    bytes: int  # of payload, summed over the three parties
    rounds: int


def traffic(*tensors: Tensor, to: Who) -> Traffic:
    """What reveal would send, without sending anything."""
    nodes, _ = nodes_and_types(tensors)
    return Traffic(*runner_of(tensors).traffic(nodes, _convert.party_set(to)))
