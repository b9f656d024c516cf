"""Compiles a case for MP-SPDZ, whose folder must be on PYTHONPATH.

    mp_spdz_compile.py JOB.json

The program reads the number of runs and then the secrets from party 0, and gives it the result.
Every operation is a loop over long vectors, and convolutions use the matrix instruction in place.
"""

import json
import math
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from Compiler import library, mpc_math, util
from Compiler.compilerLib import Compiler
from Compiler.types import Array, regint, sfix, sint
from programs import PROGRAMS, Secrets

Shape = tuple[int, ...]


def packed(shape: Shape) -> Shape:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def offsets(shape: Shape, strides: Shape) -> regint:
    """Of every element of a strided view, in order."""
    size = math.prod(shape)
    axes = zip(shape, strides, packed(shape), strict=True)
    terms = [regint.inc(size, 0, step, inner, n) for n, step, inner in axes if n > 1 and step]
    return sum(terms[1:], terms[0]) if terms else regint.inc(size, 0, 0)


@dataclass(frozen=True)
class View:
    """A tensor in the machine's secret memory. The address may be known only at run time."""

    ops: "MachineOps"
    address: Any
    shape: Shape
    strides: Shape
    integer: bool

    @property
    def is_packed(self) -> bool:
        axes = zip(self.shape, self.strides, packed(self.shape), strict=True)
        return all(n == 1 or stride == step for n, stride, step in axes)

    def reshape(self, *shape: int) -> "View":
        source = self if self.is_packed else self.ops.map(lambda v: v, self)
        return replace(source, shape=shape, strides=packed(shape))

    def transpose(self, *axes: int) -> "View":
        shape, strides = zip(*((self.shape[a], self.strides[a]) for a in axes), strict=True)
        return replace(self, shape=shape, strides=strides)

    def moved(self, offset: Any, shape: Shape, strides: Shape) -> "View":
        return replace(self, address=self.address + offset, shape=shape, strides=strides)

    def spread(self, shape: Shape) -> "View":
        own = [stride if n > 1 else 0 for n, stride in zip(self.shape, self.strides, strict=True)]
        return self.moved(0, shape, (*[0] * (len(shape) - len(own)), *own))

    def places(self) -> Any:
        return self.address if self.is_packed else offsets(self.shape, self.strides) + self.address

    def load(self) -> Any:
        values = sint.load_mem(self.places(), size=math.prod(self.shape))
        return values if self.integer else sfix._new(values)

    def store(self, values: Any) -> None:
        (values.v if isinstance(values, sfix) else values).store_in_mem(self.places())


def in_blocks(views: Sequence[View], most: int, body: Callable[..., None]) -> None:
    """Loops over equal parts, of at most `most` elements, of views that have one shape."""
    shape = views[0].shape
    axis = next(a for a, inner in enumerate(packed(shape)) if inner <= most)
    room = min(most // packed(shape)[axis], shape[axis])
    rows = next(n for n in range(room, 0, -1) if shape[axis] % n == 0)
    counts = (*shape[:axis], shape[axis] // rows)

    @library.for_range(math.prod(counts))
    def _(block: regint) -> None:
        index = [block // inner % n for n, inner in zip(counts, packed(counts), strict=True)]
        index[-1] *= rows
        starts = [sum(i * s for i, s in zip(index, v.strides, strict=False)) for v in views]
        part = (rows, *shape[axis + 1 :])
        body(*(v.moved(at, part, v.strides[axis:]) for v, at in zip(views, starts, strict=True)))


class MachineOps:
    """programs.Ops as instructions on vectors of at most `vector` elements."""

    def __init__(self, vector: int) -> None:
        self.vector = vector

    def new(self, shape: Shape, integer: bool = False) -> View:
        # An Array that is made inside a loop keeps one address for all its turns.
        return View(self, Array(math.prod(shape), sint).address, shape, packed(shape), integer)

    def fill(self, result: View, function: Callable[..., Any], *tensors: View) -> View:
        def body(target: View, *parts: View) -> None:
            nonlocal result
            values = function(*(part.load() for part in parts))
            result = replace(result, integer=not isinstance(values, sfix))
            target.store(values)

        in_blocks([result, *(t.spread(result.shape) for t in tensors)], self.vector, body)
        return result

    def map(self, function: Callable[..., Any], *tensors: View) -> View:
        shape = np.broadcast_shapes(*(t.shape for t in tensors))
        return self.fill(self.new(shape), function, *tensors)

    def maximum(self, a: Any, b: Any) -> Any:
        return (a < b).if_else(b, a)

    def reciprocal(self, x: Any) -> Any:
        return 1 / x

    def rsqrt(self, x: Any) -> Any:
        """The library's estimate is too coarse for 25 layer norms without a step of Newton's."""
        guess = mpc_math.InvertSqrt(x)
        return guess * (3 - x * guess * guess) * 0.5

    def fold(self, combine: Callable[[Any, Any], Any], x: View) -> View:
        while (length := x.shape[-1]) > 1:
            ways = next(n for n in range(2, length + 1) if length % n == 0)
            shape = (*x.shape[:-1], length // ways)
            parts = [x.moved(n * shape[-1] * x.strides[-1], shape, x.strides) for n in range(ways)]
            x = self.map(lambda *values: util.tree_reduce(combine, values), *parts)
        return x

    def row_sum(self, x: View) -> View:
        return self.fold(lambda a, b: a + b, x)

    def row_max(self, x: View) -> View:
        return self.fold(self.maximum, x)

    def product(self, x: View, depth: int, w: View, bias: View | None, result: View) -> None:
        """Sums over the last `depth` axes of x, and all but the first of w."""
        outputs = w.shape[0]

        def body(rows: View, target: View) -> None:
            indices = [
                offsets(rows.shape, rows.strides),
                offsets(x.shape[-depth:], x.strides[-depth:]),
                offsets(w.shape[1:], w.strides[1:]),
                offsets(w.shape[:1], w.strides[:1]),
            ]
            kind = sint if x.integer else sfix
            values = kind.direct_matrix_mul(rows.address, w.address, None, 1, 1, indices=indices)
            target = target.moved(0, (*target.shape, outputs), (*target.strides, 1))
            target.store(values + bias.spread(target.shape).load() if bias else values)

        lead = x.shape[:-depth]
        views = [x.moved(0, lead, x.strides[:-depth]), result.moved(0, lead, result.strides[:-1])]
        in_blocks(views, max(self.vector // outputs, 1), body)

    def dense(self, x: View, w: View, bias: View | None = None) -> View:
        result = self.new((*x.shape[:-1], w.shape[-2]))
        if len(w.shape) == 2:
            self.product(x, 1, w, bias, result)
            return result

        @library.for_range(w.shape[0])
        def _(n: regint) -> None:
            a, b, c = (
                t.moved(n * t.strides[0], t.shape[1:], t.strides[1:]) for t in (x, w, result)
            )
            self.product(a, 1, b, bias, c)

        return result

    def windows(self, x: View, size: int, stride: int, pad: int) -> View:
        """[batch, row, column, row in the window, column in the window, channel]."""
        batch, side, _, channels = x.shape
        if pad:
            side += 2 * pad
            # Memory starts as zeros, and nothing writes to the border.
            padded = self.new((batch, side, side, channels))
            inner = padded.moved(pad * (side + 1) * channels, x.shape, padded.strides)
            self.fill(inner, lambda v: v, x)
            x = padded
        count = (side - size) // stride + 1
        image, row, column, channel = x.strides
        strides = (image, row * stride, column * stride, row, column, channel)
        return x.moved(0, (batch, count, count, size, size, channels), strides)

    def conv(self, x: View, w: View, bias: View, stride: int, pad: int) -> View:
        x = self.windows(x, w.shape[1], stride, pad)
        result = self.new((*x.shape[:3], w.shape[0]))
        self.product(x, 3, w, bias, result)
        return result

    def max_pool(self, x: View, size: int, stride: int, pad: int) -> View:
        x = self.windows(x, size, stride, pad)
        shape, strides = x.shape[:3] + x.shape[5:], x.strides[:3] + x.strides[5:]
        corners = [r * x.strides[3] + c * x.strides[4] for r in range(size) for c in range(size)]
        parts = [x.moved(corner, shape, strides) for corner in corners]
        return self.map(lambda *values: util.tree_reduce(self.maximum, values), *parts)

    def lookup(self, table: View, ids: View) -> View:
        """One-hot rows, as the outer product of those of the indices' bits."""
        (count,), depth = ids.shape, table.shape[1]
        pairs = []
        for bit in ids.load().bit_decompose((depth - 1).bit_length(), maybe_mixed=True):
            pair, one = self.new((count, 2), integer=True), sint.conv(bit)
            pair.moved(0, (count,), (2,)).store(1 - one)
            pair.moved(1, (count,), (2,)).store(one)
            pairs.append(pair)

        def outer(low: View, high: View) -> View:
            high = high.reshape(count, high.shape[1], 1)
            both = self.map(lambda a, b: a * b, high, low.reshape(count, 1, low.shape[1]))
            return both.reshape(count, math.prod(both.shape[1:]))

        rows = util.tree_reduce(outer, pairs)
        return self.dense(rows.moved(0, (count, depth), rows.strides), table)

    def chain(
        self, layer: Callable[[View, Secrets], View], x: View, weights: list[Secrets]
    ) -> View:
        """The layer is compiled once. Its sets of weights lie evenly spaced in memory."""

        @library.for_range(len(weights))
        def _(n: regint) -> None:
            own = {
                name: w.moved(n * (weights[1][name].address - w.address), w.shape, w.strides)
                for name, w in weights[0].items()
            }
            self.fill(x, lambda v: v, layer(x, own))

        return x


def await_neighbour() -> None:
    """An opening waits for one neighbour, so two in turn wait for both."""
    library.break_point()
    sint(0).reveal()
    library.break_point()


def benchmark(job: dict[str, Any]) -> None:
    ops = MachineOps(job["settings"]["vector"])
    runs = regint(sint.get_input_from(0, binary=True).reveal())
    sizes = [math.prod(shape) for shape, _ in job["secrets"].values()]
    address = ops.new((sum(sizes),)).address
    secrets = {}
    for (name, (shape, integer)), size in zip(job["secrets"].items(), sizes, strict=True):
        Array(size, sint if integer else sfix, address).input_from(0, binary=True)
        secrets[name] = View(ops, address, tuple(shape), packed(shape), integer)
        address += size
    results: list[View] = []
    await_neighbour()
    await_neighbour()

    # Every system's run ends with one more round, which keeps its parties in step.
    @library.for_range(runs)
    def _(_run: regint) -> None:
        library.start_timer(1)
        results.extend(PROGRAMS[job["case"]](ops, secrets))
        await_neighbour()
        library.stop_timer(1)

    in_blocks(results[:1], ops.vector, lambda part: part.load().reveal().binary_output(0))


def main() -> None:
    job = json.loads(Path(sys.argv[1]).read_text())
    # -E chooses all that suits the protocol: probabilistic truncation and share splitting.
    compiler = Compiler(custom_args=["-E", "ring", "-b", "100000"])
    compiler.register_function("program")(lambda: benchmark(job))
    compiler.compile_func()


if __name__ == "__main__":
    main()
