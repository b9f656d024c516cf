"""Real photos and sentences, from installed packages."""

import re
from importlib.resources import files
from pathlib import Path

# scikit-image ships these, with no known copyright restrictions. skimage.data credits each.
PHOTOS = [
    Path(str(files("skimage.data") / name))
    for name in (
        "astronaut.png",
        "brick.png",
        "camera.png",
        "chelsea.png",
        "coffee.png",
        "coins.png",
        "hubble_deep_field.jpg",
        "rocket.jpg",
    )
]


def quotations() -> list[str]:
    """Those of Mark Twain and William Shakespeare in Debian's fortunes-min, in its order."""
    found = []
    for entry in Path("/usr/share/games/fortunes/literature").read_text().split("\n%\n"):
        if signed := re.fullmatch(r"(.*)\n\s*-- (Mark Twain|\w+\.? Shakespeare).*", entry, re.S):
            found.append(" ".join(signed[1].split()))
    return list(dict.fromkeys(found))
