"""For check-install: the installed package runs a pretrained model as onnxruntime does.

The model is all-MiniLM-L6-v2, by sentence-transformers, in Xenova's ONNX export (Apache 2.0).
"""

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

import trefoil

MODEL = "Xenova/all-MiniLM-L6-v2"
SENTENCES = ["The cat sleeps on the mat.", "A kitten naps on a rug.", "Interest rates rose again."]


def main():
    path = hf_hub_download(MODEL, "onnx/model.onnx")
    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
    tokenizer.enable_padding(length=12)
    rows = tokenizer.encode_batch(SENTENCES)
    fields = {"input_ids": "ids", "attention_mask": "attention_mask", "token_type_ids": "type_ids"}
    feed = {name: np.array([getattr(row, key) for row in rows]) for name, key in fields.items()}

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
