"""What the package declares for ctypes is what the C headers declare."""

import ctypes
import importlib
import pkgutil
import re
import subprocess

import pytest
from support import ROOT

import trefoil
from trefoil import _native, errors

HEADERS = "".join(path.read_text() for path in sorted((ROOT / "include/trefoil").glob("*.h")))
HEADERS = re.sub(r"/\*.*?\*/", "", HEADERS, flags=re.DOTALL)


def c_name(struct):
    return "trf" + re.sub("[A-Z]", lambda letter: "_" + letter[0].lower(), struct.__name__)


def all_structs():
    for module in pkgutil.walk_packages(trefoil.__path__, "trefoil."):
        importlib.import_module(module.name)
    found = [ctypes.Structure]
    for struct in found:
        found += struct.__subclasses__()
    return [s for s in found if s.__module__.startswith("trefoil") and hasattr(s, "_fields_")]


def compile_checks(checks):
    lines = ["#include <trefoil/trefoil.h>"]
    lines += [f'_Static_assert({check}, "{check}");' for check in checks]
    command = ["cc", "-std=c11", "-fsyntax-only", "-I", ROOT / "include", "-x", "c", "-"]
    result = subprocess.run(command, input="\n".join(lines), text=True, capture_output=True)
    return result.returncode, result.stderr


@pytest.mark.parametrize("struct", all_structs(), ids=c_name)
def test_struct(struct):
    name = c_name(struct)
    checks = [f"sizeof({name}) == {ctypes.sizeof(struct)}"]
    for field, kind in struct._fields_:
        place, member = getattr(struct, field), f"(({name} *)0)->{field}"
        checks.append(f"offsetof({name}, {field}) == {place.offset}")
        checks.append(f"sizeof({member}) == {place.size}")
        checks.append(f"_Generic({member}, double: 1, default: 0) == {kind is ctypes.c_double:d}")
    assert compile_checks(checks) == (0, "")


def test_a_false_check_is_noticed():
    assert compile_checks(["sizeof(trf_shape) == 1"])[0] != 0


def test_constants():
    constants = {name: value for name, value in vars(_native).items() if type(value) is int}
    assert "MAX_RANK" in constants
    checks = [f"(uint64_t)TRF_{name} == {value % 2**64}U" for name, value in constants.items()]
    assert compile_checks(checks) == (0, "")


def test_every_status_has_an_exception():
    statuses = {int(number) for number in re.findall(r"TRF_ERROR_\w+ = (\d+)", HEADERS)}
    assert statuses == set(errors.BY_STATUS)


def word_for(declaration):
    """The word of a signature for a C type, which a name may follow."""
    base = re.sub(r"\b(const|TRF_CHECKED)\b", "", declaration).split()[0]
    depth = declaration.count("*") + declaration.count("[")
    if depth:
        return {("char", 1): "str", ("trf_error", 1): "error"}.get((base, depth), "ptr")
    if f"typedef enum {base} " in HEADERS:
        return "int"
    words = {"trf_parties": "uint", "trf_axes": "uint", "int64_t": "i64", "uint64_t": "u64"}
    return words.get(base, base.removeprefix("trf_").removesuffix("_t"))


def test_signatures():
    declared = {}
    for result, name, parameters in re.findall(
        r"\nTRF_API ([^(]*)\btrf_(\w+)\((.*?)\);", HEADERS, re.S
    ):
        parameters = re.sub(r"\w+ \(\*\w+\)\(.*?\)", "void *", parameters)
        words = [word_for(one) for one in parameters.split(",") if one != "void"]
        declared[name] = " ".join([word_for(result) + ":", *words])
    for signature, names in _native.SIGNATURES:
        for name in names.split():
            assert (name, signature) == (name, declared[name])


def test_every_function_that_is_named_has_a_signature():
    known = {name for _, names in _native.SIGNATURES for name in names.split()}
    sources = "".join(path.read_text() for path in (ROOT / "python").rglob("*.py"))
    named = set(re.findall(r"lib\.trf_(\w+)", sources))
    assert named and named <= known


def test_version():
    assert f'#define TRF_VERSION "{trefoil.__version__}"' in HEADERS
