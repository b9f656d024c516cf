"""Judges greedily generated tokens by onnxruntime's logits."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnxruntime

# A token whose logit is this close to the best is a near-tie.
NEAR_TIE = 0.02


def gaps(model: Path, prompt: Sequence[int], tokens: Sequence[int]) -> np.ndarray:
    """How far each token's logit is below the best, after the prompt and the tokens before it.

    One pass over the whole text gives them all, so the reference needs no cache.
    """
    session = onnxruntime.InferenceSession(model)
    text = np.array([[*prompt, *tokens[:-1]]], np.int64)
    feed = {
        "input_ids": text,
        "attention_mask": np.ones_like(text),
        "position_ids": np.arange(text.size)[None],
    }
    for value in session.get_inputs():
        if value.name.startswith("past_key_values"):
            _, heads, _, size = value.shape
            feed[value.name] = np.zeros((1, heads, 0, size), np.float32)
    logits = session.run(["logits"], feed)[0][0, -len(tokens) :]
    return logits.max(1) - logits[np.arange(len(tokens)), tokens]
