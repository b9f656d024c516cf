"""For check-install: `installed.py wheel|source` uses the installed package, with NumPy alone."""

import hashlib  # noqa: F401 (it loads Python's own libcrypto before Trefoil's libraries are listed)
import importlib
import platform
import sys
from importlib import metadata
from pathlib import Path

import numpy as np


def loaded_libraries():
    lines = Path("/proc/self/maps").read_text().splitlines()
    return {Path(line.split(maxsplit=5)[-1]) for line in lines if ".so" in line}


def stem(library):
    """libzmq, for libzmq.so.5 and for libzmq-1a2b3c4d.so.5."""
    return library.name.replace("-", ".").split(".")[0]


def check_files(trefoil):
    folder = Path(trefoil.__file__).parent
    assert folder.is_relative_to(sys.prefix) and (folder / "py.typed").exists()
    assert metadata.version("trefoil-mpc") == trefoil.__version__
    assert "Tag: py3-none-" in metadata.distribution("trefoil-mpc").read_text("WHEEL")


def check_computation(trefoil):
    random = np.random.default_rng(0)
    left, right = random.uniform(-1, 1, (5, 7)), random.uniform(-1, 1, (7, 3))
    for mode in "local", "sim", "plain":
        with trefoil.Parties(mode) as parties:
            a, b = parties.secret(left, owner=0), parties.secret(right, owner=1)
            result = np.tanh(a @ b + 1).mean(axis=0).reveal(to=2)
        np.testing.assert_allclose(result, np.tanh(left @ right + 1).mean(axis=0), atol=1e-4)


def check_estimator(trefoil):
    x = [[1, "a"], [2, "b"], [3, "a"], [5, "b"], [4, "b"]]
    y = [2, 15, 6, 19, 18]
    terms = [[1, number, text == "b"] for number, text in x]
    right = terms @ np.linalg.lstsq(terms, y, rcond=None)[0]
    with trefoil.Parties("local") as parties:
        predicted = trefoil.LinearRegression(mode=parties).fit(x, y).predict(x)
    np.testing.assert_allclose(predicted, right, atol=1e-3)


def check_bundle(trefoil, newly_loaded):
    bundled = set((Path(trefoil.__file__).resolve().parents[1] / "trefoil_mpc.libs").iterdir())
    stems = set(map(stem, bundled))
    assert {"libzmq", "libcrypto", "libsodium"} <= stems
    assert {library for library in newly_loaded if stem(library) in stems} == bundled
    listed = metadata.distribution("trefoil-mpc").read_text("licenses/BUNDLED")
    assert all(library.name in listed for library in bundled)


def main():
    before = loaded_libraries()
    trefoil = importlib.import_module("trefoil")
    check_files(trefoil)
    check_computation(trefoil)
    check_estimator(trefoil)
    if sys.argv[1] == "wheel":
        check_bundle(trefoil, loaded_libraries() - before)
    print(f"Trefoil works on Python {platform.python_version()} with NumPy {np.__version__}")


if __name__ == "__main__":
    main()
