"""Compiles a case for SPU, through JAX. It runs under SPU's interpreter.

spu_compile.py JOB.json
"""

import functools
import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
from programs import PROGRAMS, Secrets, Tensor
from spu import libspu
from spu.utils import frontend


class JaxOps:
    """programs.Ops on JAX arrays."""

    def __init__(self, lookup: str = "digits") -> None:
        self.lookup_method = lookup

    def map(self, function: Callable[..., Any], *tensors: Tensor) -> Tensor:
        return function(*tensors)

    def maximum(self, a: Any, b: Any) -> Any:
        return jnp.maximum(a, b)

    def reciprocal(self, x: Any) -> Any:
        return 1 / x

    def rsqrt(self, x: Any) -> Any:
        return jax.lax.rsqrt(x)

    def row_sum(self, x: Tensor) -> Tensor:
        return x.sum(-1, keepdims=True)

    def row_max(self, x: Tensor) -> Tensor:
        return x.max(-1, keepdims=True)

    def dense(self, x: Tensor, w: Tensor, bias: Tensor = None) -> Tensor:
        product = x @ w.swapaxes(-1, -2)
        return product if bias is None else product + bias

    def conv(self, x: Tensor, w: Tensor, bias: Tensor, stride: int, pad: int) -> Tensor:
        return bias + jax.lax.conv_general_dilated(
            x,
            jnp.moveaxis(w, 0, -1),
            (stride, stride),
            [(pad, pad)] * 2,
            dimension_numbers=("NHWC", "HWIO", "NHWC"),
        )

    def max_pool(self, x: Tensor, size: int, stride: int, pad: int) -> Tensor:
        """By slices, which SPU runs faster than reduce_window."""
        parts = [jnp.pad(x, [(0, 0), (pad, pad), (pad, pad), (0, 0)])]
        span = parts[0].shape[1] - size + 1
        for axis in (1, 2):
            cut = functools.partial(jax.lax.slice_in_dim, stride=stride, axis=axis)
            parts = [cut(part, n, n + span) for part in parts for n in range(size)]
        return functools.reduce(jnp.maximum, parts)

    def lookup(self, table: Tensor, ids: Tensor) -> Tensor:
        depth = table.shape[1]
        if self.lookup_method == "gather":
            return table.T.at[ids].get(mode="promise_in_bounds")
        if self.lookup_method == "equality" or depth <= 64:
            return self.dense(ids[:, None] == jnp.arange(depth), table)
        high = (ids >> 6)[:, None] == jnp.arange(-(-depth // 64))
        low = (ids & 63)[:, None] == jnp.arange(64)
        rows = high.astype(jnp.int32)[:, :, None] * low.astype(jnp.int32)[:, None, :]
        return self.dense(rows.reshape(len(ids), -1)[:, :depth], table)

    def chain(
        self, layer: Callable[[Tensor, Secrets], Tensor], x: Tensor, weights: list[Secrets]
    ) -> Tensor:
        for one in weights:
            x = layer(x, one)
        return x


def main() -> None:
    job = json.loads(Path(sys.argv[1]).read_text())
    names = list(job["secrets"])

    def program(*values: Tensor) -> list[Tensor]:
        """Weights arrive with their outputs last, so that SPU need not transpose them."""
        secrets = {
            name: jnp.moveaxis(value, -1, 0) if name.startswith("w") else value
            for name, value in zip(names, values, strict=True)
        }
        return PROGRAMS[job["case"]](JaxOps(**job["settings"]), secrets)

    arguments = [
        jax.ShapeDtypeStruct(
            shape[1:] + shape[:1] if name.startswith("w") else shape,
            jnp.int32 if integer else jnp.float32,
        )
        for name, (shape, integer) in job["secrets"].items()
    ]
    executable, _ = frontend.compile(
        frontend.Kind.JAX,
        program,
        arguments,
        {},
        names,
        [libspu.Visibility.VIS_SECRET] * len(names),
        lambda results: [f"result{n}" for n in range(len(results))],
    )
    Path("program").write_bytes(executable.SerializeToString())


if __name__ == "__main__":
    main()
