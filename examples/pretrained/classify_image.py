"""Names what photos show. The model's owner does not see them, and their owner learns only the
class of each."""

import argparse
from pathlib import Path

import export
import numpy as np
import private
import timm.data
from PIL import Image, ImageOps


def pixels_of(photos: list[Path]) -> np.ndarray:
    """Upright, resized, cropped and normalized as ImageNet models expect."""
    prepare = timm.data.create_transform(224, interpolation="bicubic")
    images = (ImageOps.exif_transpose(Image.open(photo)).convert("RGB") for photo in photos)
    return np.stack([prepare(image).numpy() for image in images])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", nargs="+", type=Path)
    parser.add_argument("--model", default="timm/resnet18.a1_in1k", help="an ImageNet classifier")
    arguments = parser.parse_args()

    try:
        pixels = pixels_of(arguments.photos)
    except OSError as error:
        parser.error(str(error))
    path = private.model_path(arguments.model)
    export.image_classifier(arguments.model, path)
    classes, _ = private.infer(path, {"pixels": pixels}, "--argmax")
    names = timm.data.ImageNetInfo()
    for photo, index in zip(arguments.photos, classes, strict=True):
        print(f"{photo}: {names.index_to_description(int(index))}")


if __name__ == "__main__":
    main()
