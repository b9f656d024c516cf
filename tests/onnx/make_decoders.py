"""Exports the tiny language models under decoders/, with what onnxruntime makes of them.

Usage: make_decoders.py [NAME...]. It needs torch, transformers, optimum-onnx and onnxruntime.
Each NAME.onnx is as `optimum-cli export onnx --task text-generation-with-past` writes it.
NAME.json has "texts", each a prompt with its most likely tokens, and "sampling": a prompt with the
probabilities of the first token, and those of the second after each first.
"""

import json
import shutil
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import torch
import transformers
from optimum.exporters.onnx import main_export

FOLDER = Path(__file__).parent / "decoders"
VOCABULARY = 24
NEW_TOKENS = 8
PROMPT_LENGTHS = [1, 5, 11, 32, 33]
LEAST_LEAD = 0.1  # of the best logit over the next

COMMON = {"vocab_size": VOCABULARY, "bos_token_id": 0, "eos_token_id": 0}
LLAMA = COMMON | {
    "hidden_size": 16,
    "intermediate_size": 16,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "rope_theta": 100.0,
}
CONFIGS = {
    "llama": transformers.LlamaConfig(num_hidden_layers=2, **LLAMA),
    "mistral": transformers.MistralConfig(num_hidden_layers=1, sliding_window=4, **LLAMA),
    "gpt2": transformers.GPT2Config(
        n_embd=16, n_inner=16, n_layer=1, n_head=2, n_positions=48, **COMMON
    ),
}

# A mistake changes the feed of a step, given the prompt's length.
Mistake = Callable[[dict[str, Any], int], None]


def export(name: str) -> None:
    """With the usual small weights, attention would be even and the text one token repeated."""
    torch.manual_seed(1)
    model = transformers.AutoModelForCausalLM.from_config(CONFIGS[name])
    for key, weight in model.named_parameters():
        is_gain = weight.ndim == 1 and key.endswith("weight")
        weight.data.normal_(1 if is_gain else 0, 0.2 if weight.ndim == 1 else 0.4)
    with tempfile.TemporaryDirectory() as folder:
        model.save_pretrained(folder)
        main_export(folder, Path(folder) / "onnx", task="text-generation-with-past")
        shutil.copyfile(Path(folder) / "onnx" / "model.onnx", FOLDER / f"{name}.onnx")


def greedy(
    session: Any, prompt: list[int], count: int, mistake: Mistake | None = None
) -> np.ndarray:
    """The logits of each new token, with no padding and a cache that grows."""
    past = {
        value.name: np.zeros((1, value.shape[1], 0, value.shape[3]), np.float32)
        for value in session.get_inputs()
        if value.name.startswith("past_key_values.")
    }
    ids, seen, rows = prompt, 0, []
    for _ in range(count):
        feed = past | {
            "input_ids": np.array([ids]),
            "attention_mask": np.ones((1, seen + len(ids)), np.int64),
            "position_ids": np.arange(seen, seen + len(ids))[None],
        }
        if mistake and seen:
            mistake(feed, len(prompt))
        logits, *present = session.run(None, feed)
        past, seen = dict(zip(past, present, strict=True)), seen + len(ids)
        rows.append(logits[0, -1])
        ids = [int(rows[-1].argmax())]
    return np.array(rows, np.float64)


def forget_start(feed: dict[str, Any], _: int) -> None:
    feed["attention_mask"][0, 0] = 0


def forget_end_of_prompt(feed: dict[str, Any], length: int) -> None:
    feed["attention_mask"][0, length - 1] = 0


def forget_token_before(feed: dict[str, Any], length: int) -> None:
    feed["attention_mask"][0, length:-1][-1:] = 0


def miscount(feed: dict[str, Any], _: int) -> None:
    feed["position_ids"] += 1


def telling_text(session: Any, length: int, window: int | None) -> dict[str, list[int]]:
    """A prompt whose text is varied, has no near-tie, and would show each of those mistakes."""
    mistakes = [forget_end_of_prompt, forget_token_before, miscount]
    mistakes += [forget_start] if not window or length < window else []
    random = np.random.default_rng(length)
    for _ in range(10_000):
        prompt = random.integers(VOCABULARY, size=length).tolist()
        logits = greedy(session, prompt, NEW_TOKENS)
        tokens, ranked = logits.argmax(1).tolist(), np.sort(logits)
        if (
            len(set(tokens)) > NEW_TOKENS / 2
            and min(ranked[:, -1] - ranked[:, -2]) > LEAST_LEAD
            and all(
                greedy(session, prompt, NEW_TOKENS, mistake).argmax(1).tolist() != tokens
                for mistake in mistakes
            )
        ):
            return {"prompt": prompt, "tokens": tokens}
    raise SystemExit(f"no prompt of {length} tokens will do: choose another seed")


def probabilities(session: Any, prompt: list[int]) -> list[float]:
    weights = np.exp(greedy(session, prompt, 1)[0])
    return [float(f"{p:.5g}") for p in weights / weights.sum()]


def write_reference(name: str) -> None:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(FOLDER / f"{name}.onnx", options)
    window = getattr(CONFIGS[name], "sliding_window", None)
    texts = [telling_text(session, length, window) for length in PROMPT_LENGTHS]
    prompt = texts[1]["prompt"]
    sampling = {
        "prompt": prompt,
        "first": probabilities(session, prompt),
        "second": [probabilities(session, [*prompt, first]) for first in range(VOCABULARY)],
    }
    text = json.dumps({"texts": texts, "sampling": sampling})
    (FOLDER / f"{name}.json").write_text(text.replace("], ", "],\n").replace("}, ", "},\n") + "\n")


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for case in sys.argv[1:] or CONFIGS:
        export(case)
        write_reference(case)
