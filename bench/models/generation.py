"""The cases of text generation, on the files of Hugging Face's own exporter."""

import json
import math
import os
import subprocess
import tempfile
import time
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import export
import greedy
import numpy as np
import onnx
import private
import samples
import transformers
from figure import Figure
from infer_command import TREFOIL

import trefoil

GPT2, SMOLLM2 = "openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPTS, PROMPT_TOKENS, NEW_TOKENS, NEW_TOKENS_BEHIND_LINK = 5, 8, 32, 4
MEMORY, TIME_OVER_READING = 1.7e9, 2
PARTIES, READING_TRIALS = 3, 10
CORES = len(os.sched_getaffinity(0))


def exported(name: str) -> tuple[Path, transformers.PreTrainedTokenizerBase]:
    model = private.decoder_path(name)
    export.decoder(name, model)
    return model, transformers.AutoTokenizer.from_pretrained(model.parent)


def prompts_of(tokenizer: transformers.PreTrainedTokenizerBase) -> list[list[int]]:
    """The beginnings of quotations."""
    return [tokenizer.encode(text)[:PROMPT_TOKENS] for text in samples.quotations()[:PROMPTS]]


def verdict(gaps: np.ndarray) -> Iterator[Figure]:
    """After a near-tie, onnxruntime goes on from the secure run's text."""
    same, close = (gaps == 0).sum(), (gaps <= greedy.NEAR_TIE).sum()
    yield Figure("same token", f"{same} of {gaps.size}", "all but near-ties", close == gaps.size)
    yield Figure("near-ties that went the other way", str(close - same))


def same_tokens(name: str) -> Iterator[Figure]:
    model, tokenizer = exported(name)
    answers, setup_bytes = [], 0
    with trefoil.Session(model, progress=False) as session:
        for prompt in prompts_of(tokenizer):
            tokens = session.generate(prompt, NEW_TOKENS).tolist()
            print(f"  {tokenizer.decode(prompt)!r} {tokenizer.decode(tokens)!r}", flush=True)
            answers.append((prompt, tokens))
            setup_bytes += session.report["setup_bytes"]
        step = session.report["next_token"]
    yield from verdict(np.array([greedy.gaps(model, *answer) for answer in answers]))
    yield Figure("sent for each next token", f"{step['bytes'] / 1e6:.1f} MB")
    yield Figure("sent once, for the weights", f"{setup_bytes / 1e6:.0f} MB")


def run_parties(model: Path, folder: Path, *options: str) -> list[int]:
    """Runs `trefoil generate` in the folder as three commands, of which only party 0 has the
    weights. It returns each one's peak resident memory."""
    keys, stripped = folder / "keys", folder / "stripped.onnx"
    for step in (["keygen", "--local", str(keys)], ["strip", str(model), str(stripped)]):
        finished = subprocess.run([TREFOIL, *step], capture_output=True, text=True)
        if finished.returncode:
            raise SystemExit(finished.stderr)
    parties = [
        subprocess.Popen(
            [
                *("time", "--format=%M", f"--output=peak{n}"),  # in KiB
                *(TREFOIL, "generate", f"{stripped if n else model.absolute()}@0", *options),
                *(f"--cluster={keys}/cluster.ini", f"--party={n}", f"--key={keys}/party{n}.key"),
                f"--threads={math.ceil(CORES / PARTIES)}",  # as in local mode
                f"--report=report{n}.json",
            ],
            cwd=folder,
        )
        for n in range(PARTIES)
    ]
    statuses = [party.wait() for party in parties]
    if any(statuses):
        raise SystemExit(f"The parties ended with the statuses {statuses}.")
    return [1024 * int((folder / f"peak{n}").read_text()) for n in range(PARTIES)]


def timed_tokens(count: int) -> Generator[Figure, None, float]:
    """One answer of SmolLM2. It returns the mean time of a token after the first."""
    model, tokenizer = exported(SMOLLM2)
    prompt = prompts_of(tokenizer)[0]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        np.save(folder / "prompt.npy", prompt)
        files = "--prompt=prompt.npy@1", "--output=tokens.npy@1"
        owner, *others = run_parties(model, folder, *files, f"--max-tokens={count}")
        tokens = np.load(folder / "tokens.npy").tolist()
        report = json.loads((folder / "report1.json").read_text())
    yield from verdict(greedy.gaps(model, prompt, tokens))
    setup = {key: report[f"setup_{key}"] for key in ("seconds", "bytes", "rounds")}
    parts = {"setup": setup, "first token": report["first_token"], "next": report["next_token"]}
    for what, part in parts.items():
        figures = f"{part['seconds']:.3g}, {part['bytes'] / 1e6:.1f}, {part['rounds']}"
        yield Figure(f"{what}: seconds, MB, rounds", figures)
    seconds = report["next_token"]["seconds"]
    yield Figure("tokens a second, after the first", f"{1 / seconds:.3g}")
    yield Figure("peak memory of the owner, party 0", f"{owner / 1e9:.2f} GB")
    for n, peak in enumerate(others, 1):
        target = f"at most {MEMORY / 1e9:g} GB"
        yield Figure(f"peak memory of party {n}", f"{peak / 1e9:.2f} GB", target, peak <= MEMORY)
    return seconds


def multiplied_weights(model: Path) -> int:
    """How many weights a token is multiplied by. A table that is only looked up has none."""
    graph = onnx.load(model).graph
    read = {name for node in graph.node if node.op_type != "Gather" for name in node.input}
    return sum(math.prod(weight.dims) for weight in graph.initializer if weight.name in read)


def reading_seconds(words: int) -> float:
    """The least time in which all cores read so many words of 8 bytes. NumPy sums integers as
    fast as memory gives them, and lets other threads run meanwhile."""
    parts = np.array_split(np.ones(words, np.uint64), CORES)
    times = []
    with ThreadPoolExecutor(CORES) as threads:
        for _ in range(READING_TRIALS):
            start = time.perf_counter()
            list(threads.map(np.sum, parts))
            times.append(time.perf_counter() - start)
    return min(times)


def speed() -> Iterator[Figure]:
    seconds = yield from timed_tokens(NEW_TOKENS)
    words = PARTIES * multiplied_weights(private.decoder_path(SMOLLM2))
    floor = reading_seconds(words)
    yield Figure("reading the weights: GB, seconds", f"{8 * words / 1e9:.2f}, {floor:.3g}")
    ratio, target = seconds / floor, f"at most {TIME_OVER_READING}"
    yield Figure(
        "a next token's time over that", f"{ratio:.2f}", target, ratio <= TIME_OVER_READING
    )


def speed_behind_link() -> Iterator[Figure]:
    """Few tokens, and no floor: behind bench/link a token's time is mostly its rounds."""
    yield from timed_tokens(NEW_TOKENS_BEHIND_LINK)
