"""The same fits by statsmodels and XGBoost, on the whole table in the clear."""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
import statsmodels.api as sm
import xgboost
from owners import is_text

LOG = sm.families.links.Log()
FAMILIES = {
    "linear": sm.families.Gaussian(),
    "logistic": sm.families.Binomial(),
    "poisson": sm.families.Poisson(),
    "gamma": sm.families.Gamma(LOG),
    "tweedie": sm.families.Tweedie(LOG, var_power=1.5),
}


@dataclass
class Regression:
    """Each of these has an entry for each term."""

    estimates: pd.Series
    standard_errors: pd.Series
    separating: pd.Series
    collinear: pd.Series


def outcomes(target: pd.Series) -> pd.Series:
    """Of two classes, the last in order counts as 1."""
    return (target == target.max() if is_text(target) else target).astype(float)


def design(features: pd.DataFrame) -> pd.DataFrame:
    """The terms of docs/tables.md, under the names that the command gives them."""
    terms = {"(intercept)": pd.Series(1.0, features.index)}
    for name, column in features.items():
        if is_text(column):
            for category in sorted(column.dropna().unique())[1:]:
                terms[f"{name}={category}"] = column == category
        else:
            terms[name] = column.fillna(column.mean())
        if column.isna().any():
            terms[f"{name} (missing)"] = column.isna()
    return pd.DataFrame(terms).astype(float)


def separates(term: pd.Series, y: pd.Series, method: str) -> bool:
    """Whether it is 0 or 1, and all rows where it is 1 have one class, or a count of 0. The
    likelihood then rises without end as its coefficient grows."""
    seen = set(y[term == 1])
    ends = {"logistic": [{0}, {1}], "poisson": [{0}], "tweedie": [{0}]}.get(method, [])
    return bool(term.isin([0, 1]).all()) and seen in ends


def are_collinear(x: pd.DataFrame) -> pd.Series:
    """Whether a term takes part in some sum of terms that is 0 in every row."""
    _, sizes, directions = np.linalg.svd(x, full_matrices=False)
    null_space = directions[sizes < 1e-10 * sizes[0]]
    return pd.Series(np.linalg.norm(null_space, axis=0) > 1e-6, x.columns)


def regression(
    method: str,
    features: pd.DataFrame,
    target: pd.Series,
    weights: pd.Series | None,
    offsets: pd.Series | None,
) -> Regression:
    x, y = design(features), outcomes(target)
    scales = x.abs().max()
    model = sm.GLM(y, x / scales, FAMILIES[method], var_weights=weights, offset=offsets)
    with warnings.catch_warnings(action="ignore"):
        start = None
        if method == "gamma":  # reweighted least squares alone may go round in circles
            start = model.fit(method="newton", max_start_irls=3, maxiter=200, tol=1e-12).params
        fitted = model.fit(start, tol=1e-10, maxiter=200 if start is None else 1)
    if np.abs(model.score(fitted.params, fitted.scale)).max() > 1e-5:
        raise ArithmeticError(f"statsmodels did not find the best {method} model of {target.name}")
    return Regression(
        fitted.params / scales,
        fitted.bse / scales,
        x.apply(separates, args=(y, method)),
        are_collinear(x / scales),
    )


def boosted(
    table: pd.DataFrame, target: str, is_test: np.ndarray, settings: dict[str, float]
) -> np.ndarray:
    """The test rows' probabilities. Each category, and a gap among categories, is a column."""
    x = pd.get_dummies(table.drop(columns=target), dummy_na=True).to_numpy(float)
    model = xgboost.XGBClassifier(
        tree_method="hist",
        n_estimators=settings["trees"],
        max_depth=settings["depth"],
        max_bin=settings["bins"],
        learning_rate=settings["learning-rate"],
        reg_lambda=settings["lambda"],
        min_child_weight=settings["min-child-weight"],
        n_jobs=1,
    )
    return model.fit(x[~is_test], outcomes(table[target])[~is_test]).predict_proba(x[is_test])[:, 1]
