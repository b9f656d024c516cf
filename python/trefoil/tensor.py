"""Secret tensors: lazy expressions with NumPy's operators and methods."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, NoReturn, SupportsIndex, TypeAlias, Union

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from trefoil import _convert, _graph, _native
from trefoil._convert import Array, ShapeLike, Who
from trefoil._graph import Instruction, Node, Type
from trefoil._runner import Runner
from trefoil.errors import InputError

Operand: TypeAlias = Union["Tensor", ArrayLike]  # an array or a number is a public constant
Axes: TypeAlias = int | Iterable[int] | None

NUMPY_FUNCTIONS: dict[Any, Callable[..., Any]] = {}  # ufuncs too; _numpy.py fills it

_POWERS = {0.5: "sqrt", -0.5: "rsqrt", -1: "reciprocal"}
_HIGHEST_POWER = 16


def runner_of(operands: Iterable[object]) -> Runner:
    runners = {x._runner for x in operands if isinstance(x, Tensor)}
    if not runners:
        raise InputError("this needs a secret tensor; Parties.secret makes one from an array")
    if len(runners) > 1:
        raise InputError("the tensors belong to different Parties")
    return runners.pop()


def node_of(operand: Operand) -> Node:
    if isinstance(operand, Tensor):
        return operand._node
    values = _convert.array(operand)
    return Node("constant", (), (values.shape, _convert.DTYPES[values.dtype], values.tobytes()))


def types_of(
    op: str, operands: Sequence[Operand], *attributes: Any
) -> tuple[Node, list[Type | None]]:
    """A new node and its results' types. The library judges it on stand-ins for its tensors."""
    nodes = [node_of(x) for x in operands]
    program = [
        Instruction("secret", (), (x._type, 0))
        if isinstance(x, Tensor)
        else Instruction(node.op, (), node.attributes)
        for x, node in zip(operands, nodes, strict=True)
    ]
    program.append(Instruction(op, tuple(range(len(nodes))), attributes))
    return Node(op, nodes, attributes), _graph.result_types(tuple(program))


def apply(op: str, operands: Sequence[Operand], *attributes: Any) -> Tensor:
    runner = runner_of(operands)
    node, (type_,) = types_of(op, operands, *attributes)
    assert type_, "a builder that gives no tensor has raised"
    return Tensor(runner, node, type_)


def pick(runner: Runner, node: Node, index: int, type_: Type) -> Tensor:
    """One of a node's several results."""
    return Tensor(runner, Node("pick", [node], (index,)), type_)


def axis_number(axis: Any, rank: int) -> int:
    return _convert.whole(axis, f"an axis of a tensor of rank {rank}", -rank, rank - 1) % rank


def axis_numbers(axes: int | Iterable[int], rank: int) -> list[int]:
    numbers = [axis_number(axis, rank) for axis in _convert.dimensions(axes)]
    if len(set(numbers)) < len(numbers):
        raise InputError("an axis is named twice")
    return numbers


def bitwise(op: str, *operands: Operand) -> Tensor:
    if any((x if isinstance(x, Tensor) else np.asarray(x)).dtype != bool for x in operands):
        raise InputError("&, |, ^ and ~ take only booleans: compare first, or use astype(bool)")
    return apply(op, operands)


def _operators(op: str) -> tuple[_Operator, _Operator]:
    """The methods for `tensor OP other` and for `other OP tensor`."""
    if op in ("and", "or", "xor"):
        return lambda x, other: bitwise(op, x, other), lambda x, other: bitwise(op, other, x)
    return lambda x, other: apply(op, [x, other]), lambda x, other: apply(op, [other, x])


_Operator: TypeAlias = Callable[["Tensor", Operand], "Tensor"]


class TopK(NamedTuple):
    values: Tensor
    indices: Tensor


class Tensor:
    """A value that no party knows. It has a shape and a type at once; reveal() computes it."""

    def __init__(self, runner: Runner, node: Node, type_: Type) -> None:
        self._runner = runner
        self._node = node
        self._type = type_

    def reveal(self, *, to: Who) -> Array | None:
        """Computes it, and shows it to the party or parties `to`. The others get None."""
        return run([self], to)[0]

    @property
    def shape(self) -> tuple[int, ...]:
        return self._type.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        """What it is revealed as: float64 for reals, int64 for integers, or bool for bits."""
        return _convert.DTYPE_OF_KIND[self._type.kind]

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a tensor of rank 0 has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[Tensor]:
        return (self[index] for index in range(len(self)))

    def __repr__(self) -> str:
        return f"<secret Tensor of shape {self.shape} and type {self.dtype}>"

    def __copy__(self) -> Tensor:
        return self

    def __deepcopy__(self, memo: dict[int, Any]) -> Tensor:
        return self  # it never changes

    def _unknown(self, *_: object, **__: object) -> NoReturn:
        raise TypeError(
            "no party knows a secret tensor's values: reveal(to=...) them first, or choose "
            "between secrets with np.where"
        )

    __bool__ = __float__ = __int__ = __complex__ = __array__ = __contains__ = _unknown
    item = tolist = _unknown

    # ---- Operators ----

    __add__, __radd__ = _operators("add")
    __sub__, __rsub__ = _operators("sub")
    __mul__, __rmul__ = _operators("mul")
    __truediv__, __rtruediv__ = _operators("div")
    __matmul__, __rmatmul__ = _operators("matmul")
    __and__, __rand__ = _operators("and")
    __or__, __ror__ = _operators("or")
    __xor__, __rxor__ = _operators("xor")
    __lt__, __gt__ = _operators("less")
    __le__, __ge__ = _operators("less_equal")

    def __eq__(self, other: Operand) -> Tensor:  # type: ignore[override]
        return apply("equal", [self, other])

    def __ne__(self, other: Operand) -> Tensor:  # type: ignore[override]
        return apply("not_equal", [self, other])

    def __hash__(self) -> int:
        return id(self)

    def __pos__(self) -> Tensor:
        return self

    def __neg__(self) -> Tensor:
        return apply("neg", [self])

    def __abs__(self) -> Tensor:
        return apply("abs", [self])

    def __invert__(self) -> Tensor:
        return bitwise("not", self)

    def __pow__(self, exponent: float) -> Tensor:
        is_number = isinstance(exponent, int | float | np.number)
        if is_number and exponent in _POWERS:
            return apply(_POWERS[exponent], [self])
        if not is_number or exponent not in range(1, _HIGHEST_POWER + 1):
            raise InputError(
                f"an exponent must be -1, -0.5, 0.5 or a whole number from 1 to {_HIGHEST_POWER}; "
                "for others, use np.exp(y * np.log(x))"
            )
        if exponent == 1:
            return self
        root = self ** (exponent // 2)
        return root * root * self if exponent % 2 else root * root

    def __getitem__(self, index: Any) -> Tensor:
        from trefoil._indexing import select  # which needs this module

        return select(self, index)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if method != "__call__" or options or ufunc not in NUMPY_FUNCTIONS:
            return NotImplemented
        return NUMPY_FUNCTIONS[ufunc](*inputs)

    def __array_function__(
        self, function: Any, types: Any, arguments: Sequence[Any], options: Mapping[str, Any]
    ) -> Any:
        if function not in NUMPY_FUNCTIONS:
            return NotImplemented
        return NUMPY_FUNCTIONS[function](*arguments, **options)

    # ---- Methods, as numpy.ndarray's ----

    def astype(self, dtype: DTypeLike) -> Tensor:
        """Only the type's kind counts: real, integer or boolean."""
        return apply("cast", [self], _convert.kind_of(np.dtype(dtype)))

    def _reduce(self, op: str, axis: Axes, keepdims: bool) -> Tensor:
        axes = _native.ALL_AXES
        if axis is not None:
            axes = sum(1 << number for number in axis_numbers(axis, self.ndim))
        return apply(op, [self], axes, bool(keepdims))

    def sum(self, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
        return self._reduce("sum", axis, keepdims)

    def mean(self, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
        return self._reduce("mean", axis, keepdims)

    def max(self, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
        return self._reduce("max", axis, keepdims)

    def min(self, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
        return self._reduce("min", axis, keepdims)

    def argmax(self, axis: int | None = None, *, keepdims: bool = False) -> Tensor:
        if axis is None:
            return self.ravel().argmax(0).reshape((1,) * self.ndim if keepdims else ())
        return apply("argmax", [self], axis_number(axis, self.ndim), bool(keepdims))

    def argmin(self, axis: int | None = None, *, keepdims: bool = False) -> Tensor:
        return (-self).argmax(axis, keepdims=keepdims)

    def clip(self, min: Operand | None = None, max: Operand | None = None) -> Tensor:
        raised = self if min is None else apply("maximum", [self, min])
        return raised if max is None else apply("minimum", [raised, max])

    def reshape(self, shape: ShapeLike, *more: SupportsIndex) -> Tensor:
        return apply("reshape", [self], _convert.dimensions([*_convert.dimensions(shape), *more]))

    def ravel(self) -> Tensor:
        return self.reshape(-1)

    flatten = ravel

    def squeeze(self, axis: Axes = None) -> Tensor:
        ones = [number for number, size in enumerate(self.shape) if size == 1]
        dropped = ones if axis is None else axis_numbers(axis, self.ndim)
        if not set(dropped) <= set(ones):
            raise InputError("only an axis of size 1 can be squeezed out")
        return self.reshape([size for n, size in enumerate(self.shape) if n not in dropped])

    def transpose(self, axes: Axes = None, *more: int) -> Tensor:
        order = list(reversed(range(self.ndim)))
        if axes is not None:
            order = axis_numbers([*_convert.dimensions(axes), *more], self.ndim)
        if len(order) != self.ndim:
            raise InputError(f"transpose needs an order of all {self.ndim} axes")
        return apply("transpose", [self], tuple(order))

    @property
    def T(self) -> Tensor:
        return self.transpose()

    def swapaxes(self, axis1: int, axis2: int) -> Tensor:
        a, b = axis_number(axis1, self.ndim), axis_number(axis2, self.ndim)
        return self.transpose([{a: b, b: a}.get(axis, axis) for axis in range(self.ndim)])

    def take(self, indices: Operand, axis: int | None = None) -> Tensor:
        if axis is None:
            return self.ravel().take(indices, 0)
        return apply("gather", [self, indices], axis_number(axis, self.ndim))

    # ---- As torch.Tensor's ----

    def topk(self, k: int, dim: int = -1, largest: bool = True, sorted: bool = True) -> TopK:
        """The k largest or smallest along `dim`, and their indices; of equals, the earlier first.

        They are sorted whatever `sorted` says.
        """
        axis = axis_number(dim, self.ndim)
        k = _convert.whole(k, "k", 1, self.shape[axis])
        node, types = types_of("top_k", [self], k, axis, bool(largest))
        return TopK(*(pick(self._runner, node, n, type_) for n, type_ in enumerate(types) if type_))


def run(tensors: Sequence[Tensor], to: Who, update: Node | None = None) -> tuple[Array | None, ...]:
    nodes, types = nodes_and_types(tensors)
    results = runner_of(tensors).run(nodes, types, _convert.party_set(to), update)
    return tuple(results) if results else (None,) * len(tensors)


def nodes_and_types(tensors: Sequence[Tensor]) -> tuple[list[Node], list[Type]]:
    if not all(isinstance(tensor, Tensor) for tensor in tensors):
        raise InputError("each argument must be a secret tensor")
    return [tensor._node for tensor in tensors], [tensor._type for tensor in tensors]
