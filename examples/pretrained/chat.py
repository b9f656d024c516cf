"""Chats with a language model. The model's owner sees neither the messages nor the answers, and
their owner does not see the weights."""

import argparse
import sys
from collections.abc import Iterator

import export
import numpy as np
import private
import transformers

import trefoil


def typed_messages() -> Iterator[str]:
    while True:
        if sys.stdin.isatty():
            print("> ", end="", flush=True)
        if not (line := sys.stdin.readline()):
            return
        if line.strip():
            yield line.strip()


def answer(
    session: trefoil.Session,
    tokenizer: transformers.PreTrainedTokenizerBase,
    chat: list[dict[str, str]],
    max_tokens: int,
    stop: bool,
) -> str:
    """Prints the answer as it comes, up to the end token, and returns it."""
    prompt = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_dict=False)
    printer = transformers.TextStreamer(tokenizer, skip_special_tokens=True)
    end = tokenizer.eos_token_id
    tokens: list[int] = []

    def show(token: int) -> None:
        if end not in tokens:
            tokens.append(token)
            printer.put(np.array([token]))

    session.generate(prompt, max_tokens, stop=[end] if stop else [], on_token=show)
    printer.end()
    return tokenizer.decode(tokens, skip_special_tokens=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("message", nargs="*", help="without one, each line of standard input is a message")
    add("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="one with a chat template")
    add("--max-tokens", type=int, default=64, help="of an answer (default 64)")
    add(
        "--no-stop",
        action="store_true",
        help="always make --max-tokens, since stopping at the end token reveals an answer's length",
    )
    arguments = parser.parse_args()
    if arguments.max_tokens < 1:
        parser.error("--max-tokens must be at least 1")

    path = private.decoder_path(arguments.model)
    export.decoder(arguments.model, path)
    tokenizer = transformers.AutoTokenizer.from_pretrained(path.parent)
    if not tokenizer.chat_template:
        parser.error(f"{arguments.model} has no chat template")
    if not arguments.no_stop:
        print("All parties learn each answer's length, unless you give --no-stop.", file=sys.stderr)
    chat = []
    with trefoil.Session(path, progress=False) as session:
        for message in [" ".join(arguments.message)] if arguments.message else typed_messages():
            chat.append({"role": "user", "content": message})
            text = answer(session, tokenizer, chat, arguments.max_tokens, not arguments.no_stop)
            chat.append({"role": "assistant", "content": text})


if __name__ == "__main__":
    main()
