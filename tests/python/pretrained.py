"""For check-install: the installed package runs a pretrained model as onnxruntime does.

The model is all-MiniLM-L6-v2, by sentence-transformers, in Xenova's ONNX export (Apache 2.0).
"""

import json
from pathlib import Path

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download

import trefoil

MODEL = "Xenova/all-MiniLM-L6-v2"
# Each word is one token.
SENTENCES = ["the cat sleeps on the mat", "a kitten rests on a rug", "interest rates rose again"]


def main():
    path = hf_hub_download(MODEL, "onnx/model.onnx")
    tokenizer = json.loads(Path(hf_hub_download(MODEL, "tokenizer.json")).read_bytes())
    ids = np.zeros((len(SENTENCES), 12), np.int64)
    for row, sentence in zip(ids, SENTENCES, strict=True):
        words = ["[CLS]", *sentence.split(), "[SEP]"]
        row[: len(words)] = [tokenizer["model"]["vocab"][word] for word in words]
    feed = {"input_ids": ids, "attention_mask": np.sign(ids), "token_type_ids": 0 * ids}

    with trefoil.Session(path) as session:
        [hidden] = session.run(None, feed)
    [right] = onnxruntime.InferenceSession(path).run(None, feed)

    error = np.abs(hidden - right).max()
    print(f"{MODEL} on shares is within {error:.2g} of onnxruntime")
    assert error < 0.01
    cat, kitten, rates = (hidden * feed["attention_mask"][..., None]).sum(axis=1)
    assert cat @ kitten > 2 * abs(cat @ rates)


if __name__ == "__main__":
    main()
