"""Types the commands of docs/guide.md as three operators would, each in a folder of its own.

    follow_guide.py SOURCE_FOLDER BUILD_FOLDER

It changes only the addresses, and passes on the files that the guide says to send.
"""

import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

SOURCE, BUILD = (Path(argument).resolve() for argument in sys.argv[1:])
WHO = {
    "all three": [0, 1, 2],
    "the vendor": [0],
    "the shop": [1],
    "the helper": [2],
    "the shop and the helper": [1, 2],
}
SENT = ["section?.ini", "stripped.onnx"]


def type_block(block, folders, exports):
    """Returns what each operator's commands printed."""
    heading, commands = block.split("\n", 1)
    environment = os.environ | {"PATH": f"{BUILD}:{os.environ['PATH']}"}
    shells = {}
    for party in WHO[heading.removeprefix("# ").split(",")[0].lower()]:
        shells[party] = subprocess.Popen(
            ["sh", "-ec", exports[party] + commands],
            cwd=folders[party],
            env=environment,
            stdout=subprocess.PIPE,
            text=True,
        )
        exports[party] += "".join(re.findall(r"^export .*\n", commands, re.MULTILINE))
    printed = {party: shell.communicate(timeout=300)[0] for party, shell in shells.items()}
    assert all(shell.returncode == 0 for shell in shells.values()), block
    return printed


def pass_files_on(folders):
    for file in [file for pattern in SENT for folder in folders for file in folder.glob(pattern)]:
        for folder in folders:
            if not (folder / file.name).exists():
                shutil.copy(file, folder)


def main():
    guide = (SOURCE / "docs/guide.md").read_text()
    network = f"127.{random.randrange(1, 255)}.{random.randrange(255)}"
    for party, host in enumerate(["vendor", "shop", "helper"]):
        guide = guide.replace(f"{host}.example", f"{network}.{party + 1}")
    with tempfile.TemporaryDirectory() as scratch:
        folders = [Path(scratch, str(party)) for party in range(3)]
        files = [["model.onnx", "images.npy"], ["images.npy", "labels.csv"], []]
        for folder, names in zip(folders, files, strict=True):
            folder.mkdir()
            for name in names:
                shutil.copy(SOURCE / "examples/fashion" / name, folder)
        exports, counts = [""] * 3, []
        for block in re.findall(r"```sh\n(.*?)```", guide, re.DOTALL):
            printed = type_block(block, folders, exports)
            pass_files_on(folders)
            if "labels.csv |" in block:
                counts.append(int(printed[1]))

        before, after = counts
        print(f"{before} right before training, and {after} after")
        assert abs(before - 439) <= 1 and after > before + 10
        assert [(folder / "classes.csv").exists() for folder in folders] == [False, True, False]
        sizes = [(folder / "better.onnx").stat().st_size for folder in folders]
        assert sizes[0] > 100 * max(sizes[1:])


main()
