"""Seeded tables in everyday units, and scikit-learn pipelines that are fitted to them."""

import warnings
from dataclasses import dataclass

import numpy as np
from sklearn import decomposition, linear_model, neural_network, preprocessing, svm
from sklearn.base import BaseEstimator, is_classifier
from sklearn.pipeline import Pipeline, make_pipeline

SMALLEST, LARGEST = 1e-4, 1e7
FITTED_ROWS, TESTED_ROWS = 300, 100


@dataclass
class Case:
    pipeline: Pipeline
    rows: np.ndarray  # none of which it was fitted to

    def __str__(self) -> str:
        return ", ".join(type(step).__name__ for _, step in self.pipeline.steps)


def any_size(random: np.random.Generator) -> float:
    return float(np.exp(random.uniform(np.log(SMALLEST), np.log(LARGEST))))


def column(random: np.random.Generator, normal: np.ndarray, size: float) -> np.ndarray:
    """Values of at most `size` that are centred, far from zero, skewed or of two levels."""
    shapes = [normal, normal + random.uniform(3, 30), np.exp(normal), 1.0 * (normal > 0)]
    values = shapes[random.choice(len(shapes), p=[0.35, 0.3, 0.25, 0.1])]
    return values * size / np.abs(values).max()


def transformers(random: np.random.Generator, columns: int) -> list[BaseEstimator]:
    scalers = [
        preprocessing.StandardScaler(),
        preprocessing.MinMaxScaler(),
        preprocessing.MaxAbsScaler(),
        preprocessing.RobustScaler(),
    ]
    pca = decomposition.PCA(int(random.integers(1, columns + 1)), whiten=random.random() < 0.5)
    normalizer = preprocessing.Normalizer(str(random.choice(["l1", "l2", "max"])))
    scaler = scalers[random.integers(len(scalers))]
    chains = [
        *4 * [[scaler]],
        *2 * [[scaler, pca]],
        [scaler, normalizer],
        [],
        [pca],
        [pca, scaler],
        [normalizer],
        [normalizer, scaler],
    ]
    return chains[random.integers(len(chains))]


def estimator(random: np.random.Generator) -> BaseEstimator:
    perceptron = {
        "hidden_layer_sizes": [(16,), (100,), (32, 16)][random.integers(3)],
        "activation": str(random.choice(["relu", "tanh", "logistic"])),
        "learning_rate_init": 0.01,
        "max_iter": 30,
        "random_state": 0,
    }
    estimators = [
        linear_model.LogisticRegression(),
        linear_model.LinearRegression(),
        linear_model.Ridge(),
        svm.LinearSVC(random_state=0),
        svm.LinearSVR(random_state=0),
        neural_network.MLPClassifier(**perceptron),
        neural_network.MLPRegressor(**perceptron),
    ]
    return estimators[random.integers(len(estimators))]


def case(seed: int) -> Case:
    """Every column counts alike for the target, whatever its unit."""
    random = np.random.default_rng(seed)
    columns = int(random.integers(2, 13))
    normal = random.normal(size=(FITTED_ROWS + TESTED_ROWS, columns))
    sizes = [SMALLEST, LARGEST] if random.random() < 0.3 else []
    sizes += [any_size(random) for _ in range(columns - len(sizes))]
    table = np.stack([column(random, normal[:, i], sizes[i]) for i in range(columns)], axis=1)
    table = table.astype(np.float32)

    last = estimator(random)
    scores = normal @ random.normal(size=(columns, random.integers(2, 5)))
    scores += random.normal(scale=0.3, size=scores.shape)
    target = scores.argmax(axis=1) if is_classifier(last) else scores[:, 0]
    if not is_classifier(last):
        target = target / np.abs(target).max() * 10 ** random.uniform(0, 6)
    pipeline = make_pipeline(*transformers(random, columns), last)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # a poor fit is a model like any other
        pipeline.fit(table[:FITTED_ROWS], target[:FITTED_ROWS])
    return Case(pipeline, table[FITTED_ROWS:])
