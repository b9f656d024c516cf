"""Names what photos show. The model's owner does not see them, and their owner learns only the
class of each."""

import argparse
from pathlib import Path

import export
import prepare
import private
import timm.data

import trefoil


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", nargs="+", type=Path)
    parser.add_argument("--model", default="timm/resnet18.a1_in1k", help="an ImageNet classifier")
    arguments = parser.parse_args()

    try:
        pixels = prepare.pixels_of(arguments.photos)
    except OSError as error:
        parser.error(str(error))
    path = private.model_path(arguments.model)
    export.image_classifier(arguments.model, path)
    with trefoil.Session(path) as session:
        [classes] = session.run(None, pixels, argmax=True)
    names = timm.data.ImageNetInfo()
    for photo, index in zip(arguments.photos, classes, strict=True):
        print(f"{photo}: {names.index_to_description(int(index))}")


if __name__ == "__main__":
    main()
