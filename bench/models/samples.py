"""Real photos and sentences, from installed packages."""

import re
from importlib.resources import files
from pathlib import Path

import export
import numpy as np
import transformers

BERT, BERT_TOKENS = "google-bert/bert-base-uncased", 128


def photos(names: str) -> list[Path]:
    """scikit-image ships these, with no known copyright restrictions. skimage.data credits each."""
    return [Path(str(files("skimage.data") / name)) for name in names.split()]


PHOTOS = photos(
    "astronaut.png brick.png camera.png chelsea.png coffee.png coins.png hubble_deep_field.jpg "
    "rocket.jpg"
)
CALIBRATION_PHOTOS = photos(
    "cell.png clock_motion.png grass.png horse.png ihc.png moon.png motorcycle_left.png retina.jpg"
)


def quotations() -> list[str]:
    """Those of Mark Twain and William Shakespeare in Debian's fortunes-min, in its order."""
    found = []
    for entry in Path("/usr/share/games/fortunes/literature").read_text().split("\n%\n"):
        if signed := re.fullmatch(r"(.*)\n\s*-- (Mark Twain|\w+\.? Shakespeare).*", entry, re.S):
            found.append(" ".join(signed[1].split()))
    return list(dict.fromkeys(found))


def bert_inputs(first: int = 0) -> dict[str, np.ndarray]:
    """One text that fills the tokens, and one pair of sentences with padding: 22 quotations."""
    texts = quotations()[first:]
    encoded = transformers.AutoTokenizer.from_pretrained(BERT)(
        [" ".join(texts[:10]), texts[20]],
        [" ".join(texts[10:20]), texts[21]],
        padding="max_length",
        truncation=True,
        max_length=BERT_TOKENS,
    )
    return {name: np.array(encoded[name]) for name in export.TEXT_INPUTS}
