"""Regressions and boosted trees on secret shares, in the style of scikit-learn.

All of them take these parameters:

holdout: the fraction of rows that `fit` leaves out, and scores in `holdout_metrics_`.
holdout_seed: from 1 up, for the same rows in every fit. By default the parties draw one.
mode: as for Parties; or Parties, which stay open and bring their options.
owner: who gets the model and all that is known of it: 0, 1, 2 or "public".
progress: as for a Session.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from trefoil import _convert, _native
from trefoil._convert import Array
from trefoil._estimator import Classifier, Estimator, Owner, Regressor
from trefoil._watch import Watching
from trefoil.errors import InputError
from trefoil.parties import Mode, Parties


class _Regression(Estimator):
    """The model is linear in its terms: each column of numbers, each category but a column's
    first, and for each column with gaps, whether the row has one."""

    _method: int
    ridge: float
    max_iter: int | None

    def __init__(
        self,
        *,
        ridge: float = 0.0,
        max_iter: int | None = None,
        holdout: float | None = None,
        holdout_seed: int | None = None,
        mode: Mode | Parties | None = None,
        owner: Owner = 0,
        progress: Watching = True,
    ) -> None:
        """
        ridge: the loss gains ridge / 2 times each standardized coefficient's square.
        max_iter: Newton steps. All are taken, so that no party learns when the fit settles.
        """
        self._store(locals())

    def _options(self) -> dict[str, Any]:
        steps = 0 if self.max_iter is None else _convert.whole(self.max_iter, "max_iter", 1)
        return {"method": self._method, "ridge": _convert.real(self.ridge, "ridge"), "steps": steps}

    def _figures(self, name: str) -> tuple[Any, Array]:
        """The intercept's, and those of the other terms."""
        figures = np.array([term[name] for term in self._own()[1]["coefficients"]], dtype=float)
        if isinstance(self, Classifier):
            return figures[:1], figures[None, 1:]
        return float(figures[0]), figures[1:]

    @property
    def term_names_(self) -> Array:
        """What each of `coef_` is for, such as "age", "job=clerk" or "income (missing)"."""
        return np.array([term["name"] for term in self._own()[1]["coefficients"][1:]], dtype=object)

    @property
    def coef_(self) -> Array:
        """In the columns' own units."""
        return self._figures("estimate")[1]

    @property
    def intercept_(self) -> Any:
        return self._figures("estimate")[0]

    @property
    def coef_stderr_(self) -> Array:
        """The standard errors. That of a constant or collinear term is NaN."""
        return self._figures("standard_error")[1]

    @property
    def intercept_stderr_(self) -> Any:
        return self._figures("standard_error")[0]

    @property
    def dispersion_(self) -> float:
        """Pearson's estimate, or 1 for the logistic and the Poisson model."""
        dispersion = self._own()[1].get("dispersion", 1)
        return np.nan if dispersion is None else float(dispersion)

    @property
    def n_iter_(self) -> int:
        return int(self._own()[1]["steps"])


class LinearRegression(_Regression, Regressor):
    """Least squares."""

    _method = _native.FIT_LINEAR


class LogisticRegression(_Regression, Classifier):
    """For two classes. Unlike scikit-learn's, it has no penalty unless `ridge` is given."""

    _method = _native.FIT_LOGISTIC


class PoissonRegressor(_Regression, Regressor):
    """For counts, with the log link."""

    _method = _native.FIT_POISSON

    def _power(self) -> float:
        return 1


class GammaRegressor(_Regression, Regressor):
    """For amounts above 0, with the log link."""

    _method = _native.FIT_GAMMA

    def _power(self) -> float:
        return 2


class TweedieRegressor(_Regression, Regressor):
    """For amounts that may be 0, with the log link. As in scikit-learn, the powers 0, 1 and 2 give
    the linear, the Poisson and the Gamma model."""

    _method = _native.FIT_TWEEDIE
    power: float

    def __init__(
        self,
        *,
        power: float = 1.5,
        ridge: float = 0.0,
        max_iter: int | None = None,
        holdout: float | None = None,
        holdout_seed: int | None = None,
        mode: Mode | Parties | None = None,
        owner: Owner = 0,
        progress: Watching = True,
    ) -> None:
        self._store(locals())

    def _power(self) -> float:
        power = _convert.real(self.power, "power")
        if power != 0 and not 1 <= power <= 2:
            raise InputError(f"power must be 0, or from 1 to 2, not {power:g}")
        return power

    def _options(self) -> dict[str, Any]:
        power = self._power()
        others = {0.0: _native.FIT_LINEAR, 1.0: _native.FIT_POISSON, 2.0: _native.FIT_GAMMA}
        if power in others:
            return super()._options() | {"method": others[power]}
        return super()._options() | {"power": power}


class _Boosting(Estimator):
    n_estimators: int
    max_depth: int
    max_bins: int

    def __init__(
        self,
        *,
        n_estimators: int = 100,
        max_depth: int = 5,
        learning_rate: float = 0.3,
        max_bins: int = 32,
        l2_regularization: float = 1.0,
        min_child_weight: float = 1.0,
        holdout: float | None = None,
        holdout_seed: int | None = None,
        mode: Mode | Parties | None = None,
        owner: Owner = 0,
        progress: Watching = True,
    ) -> None:
        """
        max_bins: for each column of numbers.
        l2_regularization: the penalty on leaves, which is XGBoost's lambda.
        min_child_weight: the least curvature in a leaf, as in XGBoost.
        """
        self._store(locals())

    def _above_zero(self, name: str) -> float:
        """To the library, 0 stands for its default."""
        if (value := _convert.real(getattr(self, name), name)) == 0:
            raise InputError(f"{name} must be above 0")
        return value

    def _options(self) -> dict[str, Any]:
        return {
            "method": _native.FIT_BOOSTED,
            "task": _native.TASK_CLASSIFY if isinstance(self, Classifier) else _native.TASK_REGRESS,
            "trees": _convert.whole(self.n_estimators, "n_estimators", 1),
            "depth": _convert.whole(self.max_depth, "max_depth", 1),
            "bins": _convert.whole(self.max_bins, "max_bins", 1),
            "learning_rate": self._above_zero("learning_rate"),
            "lambda": self._above_zero("l2_regularization"),
            "min_child_weight": self._above_zero("min_child_weight"),
        }


class GradientBoostingClassifier(_Boosting, Classifier):
    """Boosted trees for two classes, with the logistic loss."""


class GradientBoostingRegressor(_Boosting, Regressor):
    """Boosted trees, with the squared error."""
