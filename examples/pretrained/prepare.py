"""Photos and sentences as the models take them. Their owner does this, in the clear."""

from pathlib import Path

import numpy as np
import timm.data
import transformers
from PIL import Image, ImageOps

SENTIMENT_MODEL = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"


def pixels_of(photos: list[Path]) -> np.ndarray:
    """Upright, resized, cropped and normalized as ImageNet models expect."""
    prepare = timm.data.create_transform(224, interpolation="bicubic")
    images = (ImageOps.exif_transpose(Image.open(photo)).convert("RGB") for photo in photos)
    return np.stack([prepare(image).numpy() for image in images])


def tokenize(model: str, sentences: list[str], tokens: int) -> dict[str, np.ndarray]:
    """Padding to one length, under a secret mask, hides how long each sentence is."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    encoded = tokenizer(sentences, padding="max_length", max_length=tokens)
    if (longest := max(map(len, encoded["input_ids"]))) > tokens:
        raise SystemExit(f"A sentence has {longest} tokens: give --tokens {longest} or more.")
    return {name: np.array(encoded[name]) for name in ("input_ids", "attention_mask")}
