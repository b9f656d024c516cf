"""Frames and arrays with gaps and text, against what onnxruntime gave for them."""

import numpy as np
import pandas as pd
import pytest
from support import ROOT, assert_close

import trefoil
from trefoil import Data

TABLES = ROOT / "tests/job/tables"
FRAME = pd.read_csv(TABLES / "table.csv", keep_default_na=False, na_values=[""])
COLUMNS = ["age (years)", "2nd income", "children", "job", "region", "note"]
RIGHT = np.load(TABLES / "one_hot.npy")


@pytest.fixture(scope="module")
def session():
    with trefoil.Session(TABLES / "one_hot.onnx", mode="sim", progress=False) as shared:
        yield shared


def test_arrays_of_strings_and_nan_go_in_as_in_onnxruntime(session):
    inputs = session.get_inputs()
    assert [given.dtype.kind for given in inputs] == list("ffiOOO")
    feed = {x.name: FRAME[[name]].to_numpy() for x, name in zip(inputs, COLUMNS, strict=True)}
    assert_close(session.run(None, feed)[1], RIGHT)
    feed["job"] = FRAME[["job"]].fillna("").to_numpy().astype(str)
    feed["region"] = FRAME[["region"]].to_numpy().tolist()
    assert_close(session.run(None, feed)[1], RIGHT)


def test_a_frames_columns_are_found_by_name(session):
    assert_close(session.run(None, FRAME)[1], RIGHT)
    other_types = FRAME.astype({"job": "category", "2nd income": "Int64", "age (years)": object})
    assert_close(session.run(None, [Data(FRAME[:5], 0), Data(other_types[5:], 2)])[1], RIGHT)
    sides = [Data(FRAME[COLUMNS[:2]], 0), Data(FRAME[COLUMNS[2:]], 2)]
    assert_close(session.run(None, sides, join="columns")[1], RIGHT)


@pytest.mark.parametrize(
    ("frame", "words"),
    [
        (FRAME.drop(columns="region"), "no column named 'region'"),
        (FRAME.assign(children="two"), "column 'children' holds text"),
        (FRAME.assign(children=np.nan), "row 0, column 'children' is a gap"),
        (FRAME.assign(job="a\0"), "NUL"),
    ],
)
def test_a_refusal_names_the_column(session, frame, words):
    with pytest.raises(trefoil.Error, match=words):
        session.run(None, frame)
