"""Greedy generation with GPT-2 on Trefoil and on SPU. Each gives a trial for the first token, which
takes in the prompt, and one for a next token."""

import math
import tempfile
from dataclasses import dataclass
from pathlib import Path

import greedy
import numpy as np
import onnx
import private
from cases import Arrays
from catalogue import GPT2, GPT2_ROWS
from peers import Spu
from processes import Failure
from results import Figures, Settings, Trial

from trefoil import Trefoil

NAME = "openai-community/gpt2"
# It fills Trefoil's least prompt length, so that neither system works on padding.
PROMPT_TOKENS = 32
NEW_TOKENS, NEW_TOKENS_BEHIND_LINK = 8, 2


@dataclass(frozen=True)
class Task:
    model: Path
    prompt: np.ndarray
    new_tokens: int


def model_file(folder: Path) -> Path:
    return folder / private.decoder_path(NAME).relative_to(private.MODELS)


def prompt_file(cache: Path) -> Path:
    return cache / "gpt2.prompt.npy"


def fetch(folder: Path, cache: Path) -> None:
    model = model_file(folder)
    if model.exists() and prompt_file(cache).exists():
        return
    import export  # Only now, since PyTorch is slow to load.
    import samples
    import transformers

    export.decoder(NAME, model)
    tokenizer = transformers.AutoTokenizer.from_pretrained(model.parent)
    np.save(
        prompt_file(cache), tokenizer.encode(" ".join(samples.quotations()[:5]))[:PROMPT_TOKENS]
    )


def task(folder: Path, cache: Path, slow_link: bool) -> Task:
    new_tokens = NEW_TOKENS_BEHIND_LINK if slow_link else NEW_TOKENS
    return Task(model_file(folder), np.load(prompt_file(cache)), new_tokens)


def secrets_of(model: Path, prompt: np.ndarray) -> Arrays:
    """The weights under their names in the file, where only the head has none, and with their
    outputs first. The largest come first, since SPU holds several copies of one that it shares."""
    secrets = {"prompt": prompt}
    for stored in sorted(onnx.load(model).graph.initializer, key=lambda t: -math.prod(t.dims)):
        name = stored.name if stored.name.startswith("transformer.") else "head"
        secrets[name] = np.ascontiguousarray(onnx.numpy_helper.to_array(stored).T)
    return secrets


def judged(
    task: Task, settings: Settings, figures: list[Figures], tokens: np.ndarray
) -> dict[str, Trial]:
    """A token's error is how far its logit is below onnxruntime's best."""
    gaps = greedy.gaps(task.model, task.prompt.tolist(), tokens.ravel().tolist())
    if (worst := gaps.max()) > greedy.NEAR_TIE:
        raise Failure(f"wrong result: the logit of token {gaps.argmax()} is {worst:.2g} too low")
    rows = zip(GPT2_ROWS, figures, (gaps[0], gaps[1:].max()), strict=True)
    return {row: Trial(settings, own, float(error)) for row, own, error in rows}


def on_trefoil(task: Task, system: Trefoil) -> dict[str, Trial]:
    options = "--prompt=prompt.npy@1", "--output=tokens.npy@1", f"--max-tokens={task.new_tokens}"
    try:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            np.save(folder / "prompt.npy", task.prompt)
            report, peak = system.report(folder, "generate", f"{task.model}@0", *options)
            tokens = np.load(folder / "tokens.npy")
        parts = report["first_token"], report["next_token"]
        figures = [Figures.of([p["seconds"]], p["bytes"], p["rounds"], peak) for p in parts]
        return judged(task, {}, figures, tokens)
    except Failure as failure:
        return dict.fromkeys(GPT2_ROWS, Trial(failure=str(failure)))


def on_spu(task: Task, spu: Spu, settings: Settings) -> dict[str, Trial]:
    secrets, steps = secrets_of(task.model, task.prompt), task.new_tokens - 1
    try:
        job = spu.compile(GPT2, secrets, settings | {"positions": len(task.prompt) + steps})
        job |= {"programs": ["first", *["next"] * steps], "results": task.new_tokens}
        with tempfile.TemporaryDirectory() as folder:
            runs, peak, tokens = spu.run_programs(job, secrets, Path(folder))
        figures = []
        for part in runs[:1], runs[1:]:
            times, sent, rounds = zip(*part, strict=True)
            figures.append(Figures.of(list(times), sent[-1], rounds[-1], peak))
        return judged(task, settings, figures, tokens)
    except Failure as failure:
        return dict.fromkeys(GPT2_ROWS, Trial(settings, failure=str(failure)))
