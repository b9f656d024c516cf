"""Labels sentences as positive or negative. The model's owner sees neither them nor their lengths,
and their owner learns only the label of each."""

import argparse

import export
import numpy as np
import private
import transformers

MODEL = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"


def tokenize(model: str, sentences: list[str], tokens: int) -> dict[str, np.ndarray]:
    """Padding to one length, under a secret mask, hides how long each sentence is."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    encoded = tokenizer(sentences, padding="max_length", max_length=tokens)
    if (longest := max(map(len, encoded["input_ids"]))) > tokens:
        raise SystemExit(f"A sentence has {longest} tokens: give --tokens {longest} or more.")
    return {name: np.array(encoded[name]) for name in ("input_ids", "attention_mask")}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sentences", nargs="+")
    parser.add_argument("--model", default=MODEL, help="a text classifier")
    parser.add_argument("--tokens", type=int, default=32, help="the length that all parties see")
    arguments = parser.parse_args()

    inputs = tokenize(arguments.model, arguments.sentences, arguments.tokens)
    path = private.model_path(arguments.model)
    export.text_classifier(arguments.model, path)
    labels, _ = private.infer(path, inputs, "--argmax")
    names = transformers.AutoConfig.from_pretrained(arguments.model).id2label
    for sentence, index in zip(arguments.sentences, labels, strict=True):
        print(f"{names[int(index)]}: {sentence}")


if __name__ == "__main__":
    main()
