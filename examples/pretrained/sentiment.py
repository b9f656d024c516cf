"""Labels sentences as positive or negative. The model's owner sees neither them nor their lengths,
and their owner learns only the label of each."""

import argparse

import export
import prepare
import private
import transformers

import trefoil


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sentences", nargs="+")
    parser.add_argument("--model", default=prepare.SENTIMENT_MODEL, help="a text classifier")
    parser.add_argument("--tokens", type=int, default=32, help="the length that all parties see")
    arguments = parser.parse_args()

    inputs = prepare.tokenize(arguments.model, arguments.sentences, arguments.tokens)
    path = private.model_path(arguments.model)
    export.text_classifier(arguments.model, path)
    with trefoil.Session(path) as session:
        [labels] = session.run(None, inputs, argmax=True)
    names = transformers.AutoConfig.from_pretrained(arguments.model).id2label
    for sentence, index in zip(arguments.sentences, labels, strict=True):
        print(f"{names[int(index)]}: {sentence}")


if __name__ == "__main__":
    main()
