"""Compiles greedy generation with GPT-2 for SPU, through JAX. It runs under SPU's interpreter.

spu_gpt2_compile.py JOB.json

The program `first` takes the prompt in one pass, and `next` one token. Each leaves its token, the
next position and the key-value cache in the runtime's variables, where `next` finds them.
Positions are public, so only the tokens are looked up in secret.

Each token is a column, so that weights are left factors. SPU makes a copy of a right factor, and
with the weights there, a product for one token takes several times as long.
"""

import functools
import json
import sys
from collections.abc import Callable
from pathlib import Path

import jax
import jax.numpy as jnp
import programs
from programs import HEADS, MASKED, Secrets, Tensor
from spu import libspu
from spu.utils import frontend
from spu_compile import JaxOps

OPS = JaxOps()
STATE = ["token", "position", "cache"]
EPSILON = 1e-5


def embed(table: Tensor, tokens: Tensor) -> Tensor:
    """A one-hot column is the product of those of its token's high and low digit."""
    words = table.shape[1]
    high = (jnp.arange(-(-words // 256))[:, None] == tokens >> 8).astype(jnp.int32)
    low = (jnp.arange(256)[:, None] == tokens & 255).astype(jnp.int32)
    return table @ (high[:, None] * low).reshape(-1, len(tokens))[:words]


def mean(x: Tensor) -> Tensor:
    return programs.row_mean(OPS, x.T).T


def norm(s: Secrets, name: str, x: Tensor) -> Tensor:
    centred = x - mean(x)
    scaled = centred * OPS.rsqrt(mean(centred * centred) + EPSILON)
    return scaled * s[f"{name}.weight"][:, None] + s[f"{name}.bias"][:, None]


def dense(s: Secrets, name: str, x: Tensor) -> Tensor:
    return s[f"{name}.weight"] @ x + s[f"{name}.bias"][:, None]


def attend(queries: Tensor, keys: Tensor, values: Tensor, visible: Tensor) -> Tensor:
    """Here each token is a row.

    SPU does a batch of matrix products one after another, each with rounds of its own. So each
    head gets a row that is zero outside its own columns, and one product serves them all.
    """
    count, width = queries.shape
    size = width // HEADS
    own = jnp.arange(width) // size == jnp.arange(HEADS)[:, None]
    rows = jnp.where(own, (queries * size**-0.5)[:, None], 0).reshape(-1, width)
    scores = jnp.where(visible[:, None], (rows @ keys.T).reshape(count, HEADS, -1), MASKED)
    mixed = programs.softmax(OPS, scores).reshape(count * HEADS, -1) @ values
    return jnp.where(own, mixed.reshape(count, HEADS, width), 0).sum(1)


def argmax(logits: Tensor) -> Tensor:
    """A tournament with one comparison a pair, where that of JAX has several."""
    ids = jnp.arange(len(logits))
    while len(logits) > 1:
        half = (len(logits) + 1) // 2
        wins = logits[:half] > logits[-half:]
        logits, ids = (jnp.where(wins, x[:half], x[-half:]) for x in (logits, ids))
    return ids


def forward(s: Secrets, tokens: Tensor, position: Tensor, cache: Tensor) -> list[Tensor]:
    """The tokens start at the position. The cache is [layers, 2, positions, width]."""
    count = len(tokens)
    x = embed(s["transformer.wte.weight"], tokens)
    x += jax.lax.dynamic_slice_in_dim(s["transformer.wpe.weight"], position, count, 1)
    visible = jnp.arange(cache.shape[2]) <= position + jnp.arange(count)[:, None]
    layers = []
    for n, past in enumerate(cache):
        h = f"transformer.h.{n}"
        queries, *new = jnp.split(dense(s, f"{h}.attn.c_attn", norm(s, f"{h}.ln_1", x)).T, 3, 1)
        layers.append(jax.lax.dynamic_update_slice_in_dim(past, jnp.stack(new), position, 1))
        keys, values = layers[-1]
        x += dense(s, f"{h}.attn.c_proj", attend(queries, keys, values, visible).T)
        wide = programs.gelu(OPS, dense(s, f"{h}.mlp.c_fc", norm(s, f"{h}.ln_2", x)))
        x += dense(s, f"{h}.mlp.c_proj", wide)
    logits = s["head"] @ norm(s, "transformer.ln_f", x[:, -1:])
    return [argmax(logits[:, 0]), position + count, jnp.stack(layers)]


def first(s: Secrets, positions: int) -> list[Tensor]:
    count, width = len(s["prompt"]), s["head"].shape[1]
    layers = sum(name.endswith("ln_1.weight") for name in s)
    token, position, cache = forward(s, s["prompt"], 0, jnp.zeros((layers, 2, count, width)))
    return [token, position, jnp.pad(cache, [(0, 0), (0, 0), (0, positions - count), (0, 0)])]


def step(s: Secrets) -> list[Tensor]:
    return forward(s, s["token"], s["position"], s["cache"])


def save(name: str, program: Callable[[Secrets], list[Tensor]], inputs: Secrets) -> Secrets:
    """Compiles it for inputs of these shapes and types, and returns those of its outputs."""
    secret, public = libspu.Visibility.VIS_SECRET, libspu.Visibility.VIS_PUBLIC
    executable, outputs = frontend.compile(
        frontend.Kind.JAX,
        lambda *values: program(dict(zip(inputs, values, strict=True))),
        list(inputs.values()),
        {},
        list(inputs),
        [public if key == "position" else secret for key in inputs],
        lambda _: STATE,
    )
    Path(name).write_bytes(executable.SerializeToString())
    return dict(zip(STATE, outputs, strict=True))


def main() -> None:
    job = json.loads(Path(sys.argv[1]).read_text())
    inputs = {
        name: jax.ShapeDtypeStruct(shape, jnp.int32 if integer else jnp.float32)
        for name, (shape, integer) in job["secrets"].items()
    }
    state = save("first", functools.partial(first, positions=job["settings"]["positions"]), inputs)
    del inputs["prompt"]
    save("next", step, inputs | state)


if __name__ == "__main__":
    main()
