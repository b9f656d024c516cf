"""Continues a prompt with GPT-2, greedily. Only the prompt's owner sees any token: the other
parties learn the length of the whole text. The loop is ../generate.c."""

import argparse

import export
import private
import transformers


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompt")
    parser.add_argument("--model", default="openai-community/gpt2", help="a model like GPT-2")
    parser.add_argument("--length", type=int, default=32, help="tokens in all, with the prompt's")
    arguments = parser.parse_args()

    tokenizer = transformers.AutoTokenizer.from_pretrained(arguments.model)
    prompt = tokenizer.encode(arguments.prompt)
    if not 0 < len(prompt) < arguments.length <= 1024:
        parser.error(f"the prompt has {len(prompt)} tokens; it needs 0 < tokens < --length <= 1024")
    path = private.model_path(arguments.model, f"-{arguments.length}")
    export.decoder_step(arguments.model, arguments.length, path)
    print(tokenizer.decode(private.generate(path, prompt, arguments.length)))


if __name__ == "__main__":
    main()
