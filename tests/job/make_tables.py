"""Writes tests/job/tables: scikit-learn pipelines on a raw table, and onnxruntime's results.

It needs pandas, scikit-learn, skl2onnx and onnxruntime.
"""

from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
from skl2onnx import to_onnx
from sklearn import preprocessing as pre
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

FOLDER = Path(__file__).parent / "tables"
ROWS = 16
NUMBERS, TEXTS = ["age (years)", "2nd income"], ["job", "region"]


def table(random, rows):
    def with_gaps(values):
        return np.where(random.random(rows) < 0.25, np.nan, values).astype(np.float32)

    return pd.DataFrame(
        {
            "age (years)": with_gaps(random.normal(40, 10, rows).round(1)),
            "2nd income": with_gaps(random.lognormal(9, 1, rows).round()),
            "children": random.integers(0, 3, rows),
            "job": random.choice(["clerk", "None", " farm hand", ""], rows).astype(object),
            "region": random.choice(["EU", "NA", "SA"], rows).astype(object),
            "note": random.choice(["12", "late"], rows).astype(object),
        }
    )


def steps():
    fill_text = SimpleImputer(missing_values="", strategy="most_frequent")
    ordinal = pre.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
    return {
        "one_hot": [
            (make_pipeline(SimpleImputer(), pre.StandardScaler()), NUMBERS),
            (pre.OneHotEncoder(handle_unknown="ignore"), TEXTS),
            ("passthrough", ["children"]),
        ],
        "filled_text": [
            (make_pipeline(pre.StandardScaler(), SimpleImputer()), NUMBERS),
            (make_pipeline(fill_text, pre.OneHotEncoder(drop="first")), TEXTS),
            (pre.OneHotEncoder(), ["children"]),
        ],
        "labels": [
            (make_pipeline(SimpleImputer(strategy="median"), pre.MinMaxScaler()), NUMBERS),
            (ordinal, ["job"]),
            (pre.TargetEncoder(cv=2), ["region"]),
        ],
    }


def main():
    random = np.random.default_rng(0)
    frame = table(random, 200)
    labels = ((frame["age (years)"] > 40) ^ (frame.job == "clerk") | (frame.region == "NA")) * 1
    scored = frame[:ROWS]
    scored.assign(label=labels).iloc[:, ::-1].to_csv(FOLDER / "table.csv", index=False)
    for name, parts in steps().items():
        prepare = make_column_transformer(*parts, sparse_threshold=0)
        fitted = make_pipeline(prepare, LogisticRegression()).fit(frame, labels)
        model = to_onnx(fitted, scored, name=name, options={"zipmap": False}).SerializeToString()
        (FOLDER / f"{name}.onnx").write_bytes(model)
        session = onnxruntime.InferenceSession(model)
        inputs = zip(session.get_inputs(), scored, strict=True)
        feed = {given.name: scored[[column]].to_numpy() for given, column in inputs}
        np.save(FOLDER / f"{name}.npy", session.run(["probabilities"], feed)[0])


if __name__ == "__main__":
    main()
