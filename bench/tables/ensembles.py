"""The tree ensembles that score.py runs, on a drawn table, and their export to ONNX."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import onnx
import onnxmltools
import pandas as pd
import skl2onnx
from lightgbm import LGBMClassifier, LGBMRegressor
from onnxmltools.convert.common import data_types as onnxmltools_types
from onnxmltools.convert.lightgbm.operator_converters.LightGbm import convert_lightgbm
from onnxmltools.convert.xgboost.operator_converters.XGBoost import convert_xgboost
from skl2onnx.common.data_types import FloatTensorType, StringTensorType
from skl2onnx.common.shape_calculator import calculate_linear_classifier_output_shapes
from sklearn import ensemble, tree
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, StandardScaler
from xgboost import XGBClassifier, XGBRegressor

NUMBERS = [f"x{i}" for i in range(20)]
CODES = [0, 1]  # the columns among those that are categories' numbers
OPSETS = {"": 17, "ai.onnx.ml": 3}

for estimator, converter in (XGBClassifier, convert_xgboost), (LGBMClassifier, convert_lightgbm):
    skl2onnx.update_registered_converter(
        estimator,
        estimator.__name__,
        calculate_linear_classifier_output_shapes,
        converter,
        options={"nocl": [True, False], "zipmap": [True, False, "columns"]},
    )


@dataclass
class Case:
    name: str
    estimator: Any
    training: pd.DataFrame
    target: np.ndarray
    rows: pd.DataFrame
    fit_options: dict[str, Any] = field(default_factory=dict)

    @property
    def by_name(self) -> bool:
        """Whether each column is an input of its own."""
        return isinstance(self.estimator, Pipeline) and "columntransformer" in dict(
            self.estimator.steps
        )

    def feed(self) -> dict[str, np.ndarray]:
        if self.by_name:
            return {name: self.rows[[name]].to_numpy() for name in self.rows}
        return {"X": self.rows.to_numpy(np.float32)}

    def export(self) -> onnx.ModelProto:
        training = self.training if self.by_name else self.training.to_numpy(np.float32)
        fitted = self.estimator.fit(training, self.target, **self.fit_options)
        shape = [None, self.rows.shape[1]]
        matrix = [("X", onnxmltools_types.FloatTensorType(shape))]
        if isinstance(fitted, XGBClassifier | XGBRegressor):
            return onnxmltools.convert_xgboost(fitted, initial_types=matrix)
        if isinstance(fitted, LGBMClassifier | LGBMRegressor):
            return onnxmltools.convert_lightgbm(fitted, initial_types=matrix)
        inputs = [("X", FloatTensorType(shape))]
        if self.by_name:
            inputs = [
                (name, (FloatTensorType if name in NUMBERS else StringTensorType)([None, 1]))
                for name in self.rows
            ]
        return skl2onnx.convert_sklearn(fitted, initial_types=inputs, target_opset=OPSETS)


def draw(rows: int, seed: int, sizes: tuple[float, float]) -> tuple[pd.DataFrame, np.ndarray]:
    """A table, and a noisy score for each row. Half of the columns have few values, so that new
    rows meet thresholds exactly. The numbers' sizes lie between those two."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, len(NUMBERS)))
    x[:, :10] = np.round(x[:, :10] * 3) / 3
    codes = random.integers(0, 24, (rows, len(CODES)))
    region = random.integers(0, 4, rows)
    score = x[:, 2:] @ random.normal(size=18) / 3 + x[:, 2] * x[:, 12] + np.sin(2 * x[:, 13])
    score += random.normal(size=24)[codes].sum(axis=1) + region / 2 + random.normal(size=rows) / 2
    x *= random.permutation(np.geomspace(*sizes, len(NUMBERS)))
    x[:, CODES] = codes
    table = pd.DataFrame(x.astype(np.float32), columns=NUMBERS)
    table["region"] = np.array(["north", "east", "south", "west, far"], object)[region]
    return table, score


def with_gaps(table: pd.DataFrame, seed: int) -> pd.DataFrame:
    table = table.copy()
    gaps = np.random.default_rng(seed).random((len(table), len(NUMBERS))) < 0.1
    table[NUMBERS] = table[NUMBERS].mask(gaps)
    return table


def classes(score: np.ndarray, count: int) -> np.ndarray:
    return np.digitize(score, np.quantile(score, np.arange(1, count) / count))


def alone(seed: int) -> Iterator[Case]:
    """Each kind of ensemble, for each kind of target, on columns from 1e-12 to 1e15 in size."""
    table, score = draw(1300, seed, (1e-12, 1e15))
    whole, gappy = table[NUMBERS], with_gaps(table, seed)[NUMBERS]
    targets = {"binary": classes(score, 2), "3 classes": classes(score, 3), "": score}
    for goal, target in targets.items():
        kind = "Classifier" if goal else "Regressor"
        xgboost = XGBClassifier if goal else XGBRegressor
        lightgbm = LGBMClassifier if goal else LGBMRegressor
        seeded = {"random_state": seed}
        estimators = [
            (getattr(tree, f"DecisionTree{kind}")(**seeded), gappy, {}),
            (getattr(ensemble, f"RandomForest{kind}")(**seeded), gappy, {}),
            (getattr(ensemble, f"ExtraTrees{kind}")(30, **seeded), whole, {}),
            (getattr(ensemble, f"GradientBoosting{kind}")(**seeded), whole, {}),
            (getattr(ensemble, f"HistGradientBoosting{kind}")(**seeded), gappy, {}),
            (xgboost(n_estimators=300, n_jobs=1), gappy, {}),
            (lightgbm(n_jobs=1, verbose=-1), gappy, {}),
            (lightgbm(n_jobs=1, verbose=-1), gappy, {"categorical_feature": CODES}),
        ]
        for estimator, x, options in estimators:
            name = " ".join(filter(None, [type(estimator).__name__, goal, *options]))
            yield Case(name, estimator, x[:1000], target[:1000], x[1000:], options)


def in_pipelines(seed: int) -> Iterator[Case]:
    """Classifiers after imputers, encoders and scalers, on columns from 1e-3 to 1e5 in size."""
    table, score = draw(1300, seed, (1e-3, 1e5))
    gappy, target = with_gaps(table, seed), classes(score, 2)[:1000]
    steps = {
        "gaps": "passthrough",
        "imputer": SimpleImputer(strategy="median"),
        "imputer and standard scaler": make_pipeline(SimpleImputer(), StandardScaler()),
        "imputer and min-max scaler": make_pipeline(SimpleImputer(), MinMaxScaler()),
    }
    for name, numbers in steps.items():
        for estimator in (
            ensemble.RandomForestClassifier(30, random_state=seed),
            XGBClassifier(n_jobs=1),
            LGBMClassifier(n_jobs=1, verbose=-1),
        ):
            text = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
            columns = ColumnTransformer([("numbers", numbers, NUMBERS), ("text", text, ["region"])])
            title = f"{type(estimator).__name__} after text, {name}"
            yield Case(title, make_pipeline(columns, estimator), gappy[:1000], target, gappy[1000:])


def compared(seed: int) -> Iterator[Case]:
    yield from alone(seed)
    yield from in_pipelines(seed)


def timed(seed: int) -> Iterator[Case]:
    """Both are fitted to 10,000 rows of 20 columns, with their default settings."""
    table, score = draw(30_000, seed, (1e-3, 1e5))
    x, target = table[NUMBERS], classes(score, 2)[:10_000]
    yield Case("XGBoost", XGBClassifier(n_jobs=1), x[:10_000], target, x[10_000:])
    forest = ensemble.RandomForestClassifier(random_state=seed)
    yield Case("random forest", forest, x[:10_000], target, x[10_000:11_000])
