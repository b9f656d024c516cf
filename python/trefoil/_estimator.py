"""What all estimators share: scikit-learn's conventions, and the jobs that fit and predict."""

from __future__ import annotations

import contextlib
import importlib
import inspect
import json
import numbers
import os
import re
import tempfile
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Literal, TypeVar

import numpy as np

from trefoil import _columns, _convert, _native, _parts, _plans
from trefoil._convert import Array, PathLike, Who
from trefoil._jobs import Order, Report
from trefoil._runs_jobs import TableSession
from trefoil._watch import Watching
from trefoil.data import Data
from trefoil.errors import ConvergenceError, FitWarning, InputError, NotFittedError, RangeError
from trefoil.parties import Cluster, Mode, Parties
from trefoil.session import Join, Session

Owner = int | Literal["public"]
Self = TypeVar("Self", bound="Estimator")

# The command's options, which the library's messages name, where a parameter is called otherwise.
_PARAMETERS = {
    "steps": "max_iter",
    "trees": "n_estimators",
    "depth": "max_depth",
    "bins": "max_bins",
    "lambda": "l2_regularization",
    "target": "y",
    "except": "exclude",
}


def _in_python_terms(message: str) -> str:
    def parameter(option: re.Match[str]) -> str:
        return _PARAMETERS.get(option[1], option[1].replace("-", "_"))

    return re.sub(r"(?<!\S)--([a-z][a-z-]*)", parameter, message)


@dataclass(frozen=True)
class Fitted:
    """A model, or at a party that does not own it, what is public of one."""

    model: bytes  # an ONNX file
    features: list[str]
    classes: list[Any] | None


class Estimator:
    """A subclass stores each parameter of its constructor as it is, as scikit-learn requires."""

    _estimator_type: ClassVar[str] = "regressor"

    holdout: float | None
    holdout_seed: int | None
    mode: Mode | Parties | None
    owner: Owner
    progress: Watching

    summary_: dict[str, Any] | None
    report_: Report
    _owner: Owner
    _fitted: Fitted | None

    def _options(self) -> dict[str, Any]:
        """The method, and its fields of trf_fit_options."""
        raise NotImplementedError

    # ---- Parameters ----

    def _store(self, arguments: dict[str, Any]) -> None:
        """Takes a constructor's locals()."""
        vars(self).update({name: value for name, value in arguments.items() if name != "self"})

    @classmethod
    def _defaults(cls) -> dict[str, Any]:
        return {name: one.default for name, one in inspect.signature(cls).parameters.items()}

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._defaults()}

    def set_params(self: Self, **params: Any) -> Self:
        if unknown := params.keys() - self._defaults().keys():
            raise InputError(
                f"{type(self).__name__} has no parameter {min(unknown)!r}; it has "
                + ", ".join(self._defaults())
            )
        vars(self).update(params)
        return self

    def __repr__(self) -> str:
        usual = self._defaults()
        given = [f"{k}={v!r}" for k, v in self.get_params().items() if repr(v) != repr(usual[k])]
        return f"{type(self).__name__}({', '.join(given)})"

    def __sklearn_clone__(self: Self) -> Self:
        """Clones share their Parties, which cannot be copied."""
        return type(self)(**self.get_params())

    def __sklearn_tags__(self) -> Any:
        utils = importlib.import_module("sklearn.utils")
        classifies = self._estimator_type == "classifier"
        return utils.Tags(
            estimator_type=self._estimator_type,
            target_tags=utils.TargetTags(required=True),
            classifier_tags=utils.ClassifierTags(multi_class=False) if classifies else None,
            regressor_tags=None if classifies else utils.RegressorTags(),
            input_tags=utils.InputTags(allow_nan=True, string=True),
            non_deterministic=True,
        )

    # ---- Fitting ----

    def fit(
        self: Self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        offset: Any = None,
        exposure: Any = None,
        join: Join = "rows",
    ) -> Self:
        """Fits the model on shares, as `trefoil fit` does.

        X: a frame, an array, a file, a Data, or a list of those that are joined. It may have text
            and gaps, and is party 1's unless it is a Data.
        y, sample_weight, offset, exposure: the name of a column of X, which is then no feature, or
            values. Values belong to the owner of X's first part, unless they are a Data. Where
            parts are joined by rows, give a list with the values for each.
        """
        self._forget()
        columns = {"y": y, "sample_weight": sample_weight, "offset": offset, "exposure": exposure}
        with tempfile.TemporaryDirectory(prefix="trefoil-") as folder:
            path = os.path.join(folder, "model.onnx")
            with TableSession(self.mode, self.progress) as session:
                with session._describing():
                    order, parts = self._describe(X, columns, join, session.parties, path)
                summary = self._run(session, order, parts)
            fitted = None
            if summary is not None:
                classes = summary.get("classes")
                labels = classes and _labels(classes, _columns.in_memory(X, y, join, "y"))
                fitted = Fitted(Path(path).read_bytes(), summary["features"], labels)
        self.summary_, self.report_ = summary, session.report
        self._owner, self._fitted = self.owner, fitted
        for note in (summary or {}).get("notes", ()):
            warnings.warn(_in_python_terms(note), FitWarning, stacklevel=2)
        return self

    def _forget(self) -> None:
        """A fit that fails must not leave the model before it."""
        for name in "summary_", "report_", "_owner", "_fitted":
            vars(self).pop(name, None)

    def _describe(
        self, X: Any, columns: dict[str, Any], join: Join, parties: Parties, path: str
    ) -> tuple[Order, list[_parts.Part]]:
        if columns["y"] is None:
            raise InputError("fit needs y: the target's values, or the name of its column")
        table = _columns.joint_table(X, join, parties._team.roles, **columns)
        options = self._options() | table.names | {"join": table.join}
        options["target"] = options.pop("y")
        options["holdout"] = _convert.real(self.holdout or 0, "holdout")
        if self.holdout_seed is not None:
            options["holdout_seed"] = _convert.whole(self.holdout_seed, "holdout_seed", 1, 2**62)
        saved = _parts.part(_native.ROLE_TRAINED_MODEL, None, Data(path, self.owner), 0, 0)
        return Order("fit", options), [*table.parts, saved]

    @staticmethod
    def _run(session: TableSession, order: Order, parts: list[_parts.Part]) -> Report | None:
        try:
            return session._summary(order, parts)
        except (InputError, RangeError) as error:
            diverged = isinstance(error, RangeError) and "did not converge" in str(error)
            kind = ConvergenceError if diverged else type(error)
            raise kind(_in_python_terms(str(error))) from None

    # ---- What has been fitted ----

    def __sklearn_is_fitted__(self) -> bool:
        return "summary_" in vars(self)

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"this {type(self).__name__} is not fitted yet: call fit first")

    def _own(self) -> tuple[Fitted, Report]:
        self._check_fitted()
        if self._fitted is None or self.summary_ is None:
            raise NotFittedError(f"only party {self._owner} has this model")
        return self._fitted, self.summary_

    @property
    def feature_names_in_(self) -> Array:
        """The columns that the model takes. Those of an array are x0, x1 and so on."""
        return np.array(self._own()[0].features, dtype=object)

    @property
    def n_features_in_(self) -> int:
        return len(self.feature_names_in_)

    @property
    def holdout_metrics_(self) -> dict[str, Any] | None:
        """How well the rows that were left out are predicted, or None without a hold-out."""
        return self._own()[1].get("holdout")

    def save(self, path: PathLike) -> None:
        """Writes the model as an ONNX file, which takes the raw columns by name."""
        model = self._own()[0].model
        target = Path(os.fsdecode(path))
        with tempfile.TemporaryDirectory(dir=target.parent) as folder:
            draft = Path(folder, target.name)
            draft.touch(0o600)
            draft.write_bytes(model)
            draft.replace(target)

    # ---- Predicting ----

    def _as_known_here(self, parties: Parties, path: Path) -> Fitted:
        """On a cluster, the owner sends the others the model without its weights."""
        fitted = self._fitted
        if isinstance(parties.mode, Cluster) and self._owner != "public":
            stripped = outline = b""
            if fitted is not None:
                path.write_bytes(fitted.model)
                with Session(path, mode="plain") as alone:
                    alone.strip(path.with_name("stripped.onnx"))
                stripped = path.with_name("stripped.onnx").read_bytes()
                outline = json.dumps([fitted.features, fitted.classes]).encode()
            [told] = parties._team.run(_plans.publish, self._owner, [stripped, outline]).values()
            fitted = fitted or Fitted(told[0], *json.loads(told[1]))
        return fitted or self._own()[0]

    @contextlib.contextmanager
    def _session(self) -> Iterator[tuple[Session, Fitted]]:
        self._check_fitted()
        with contextlib.ExitStack() as stack:
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="trefoil-"))
            mode, path = self.mode, Path(folder, "model.onnx")
            parties = mode if isinstance(mode, Parties) else stack.enter_context(Parties(mode))
            fitted = self._as_known_here(parties, path)
            path.write_bytes(fitted.model)
            session = Session(path, mode=parties, owner=self._owner, progress=self.progress)
            yield stack.enter_context(session), fitted

    def _infer(
        self, X: Any, offset: Any, exposure: Any, join: Join, to: Who
    ) -> tuple[Array | None, Fitted]:
        """Each row's mean or probability, if this process is a recipient."""
        with self._session() as (session, fitted):
            with session._describing():
                columns = {"offset": offset, "exposure": exposure}
                table = _columns.for_model(session, fitted.features, X, join, **columns)
                names = session._names(None)
                order = Order("infer", {"join": table.join}, _parts.texts(names))
                parts = table.parts + session._results(names, to)
            [means] = session._run(order, parts)
        return None if means is None else means.ravel().astype(np.float64), fitted

    def predict(
        self,
        X: Any,
        *,
        offset: Any = None,
        exposure: Any = None,
        join: Join = "rows",
        to: Who = 1,
    ) -> Any:
        """Each row's mean or class, computed on shares.

        Only the parties `to` learn them, and a class's probability with it. On a cluster any other
        gets None. Columns are found by name, and an array's by position. Give `offset` or
        `exposure` if `fit` had its values.
        """
        means, fitted = self._infer(X, offset, exposure, join, to)
        return None if means is None else self._decide(means, fitted)

    def _decide(self, means: Array, fitted: Fitted) -> Any:
        return means

    def _score(self, y: Array, predicted: Array, weights: Array | None) -> float:
        raise NotImplementedError

    def score(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        offset: Any = None,
        exposure: Any = None,
        join: Join = "rows",
        to: Who = 1,
    ) -> Any:
        """What scikit-learn's estimator of this name gives: the accuracy, R² or D².

        The parties `to` learn the predictions, and compare them with `y` in the clear. On a cluster
        any other gets None. `trefoil.evaluate` reveals nothing but its metrics.
        """
        predicted = self.predict(X, offset=offset, exposure=exposure, join=join, to=to)
        if predicted is None:
            return None

        def whole_column(given: Any, what: str) -> Array:
            pieces = _columns.in_memory(X, given, join, what)
            if sum(map(len, pieces)) != len(predicted):
                raise InputError(
                    f"score needs {what} for all {len(predicted)} rows, as values or in a frame. "
                    "For files and other owners' columns, see trefoil.evaluate"
                )
            return np.concatenate(pieces)

        weights = None if sample_weight is None else whole_column(sample_weight, "sample_weight")
        return float(self._score(whole_column(y, "y"), predicted, weights))


def _labels(classes: list[str], targets: list[Array]) -> list[Any]:
    """The classes that the library has spelled out, as values of the target if it is here."""
    known = {
        label if isinstance(label, str) else f"{float(label) + 0:.15g}": label
        for piece in targets
        for label in set(piece.tolist())
    }
    if not any(isinstance(label, str) for label in known.values()):
        with contextlib.suppress(ValueError):
            labels = [known[text] if text in known else json.loads(text) for text in classes]
            if all(isinstance(label, numbers.Number | np.bool_) for label in labels):
                return [np.asarray(label).item() for label in labels]
    return classes


class Classifier(Estimator):
    """Of two classes."""

    _estimator_type = "classifier"

    @property
    def classes_(self) -> Array:
        return np.array(self._own()[0].classes)

    def predict_proba(self, X: Any, *, offset: Any = None, join: Join = "rows", to: Who = 1) -> Any:
        """The probability of each of `classes_`, in two columns. It is otherwise as `predict`."""
        positive = self._infer(X, offset, None, join, to)[0]
        return None if positive is None else np.column_stack([1 - positive, positive]).clip(0, 1)

    def _decide(self, means: Array, fitted: Fitted) -> Any:
        return np.array(fitted.classes)[(means > 0.5).astype(int)]

    def _score(self, y: Array, predicted: Array, weights: Array | None) -> float:
        if isinstance(y[0], str) != isinstance(predicted[0], str):
            raise InputError("y and the model's classes must both be text, or both numbers")
        return float(np.average(y == predicted, weights=weights))


class Regressor(Estimator):
    def _power(self) -> float:
        """The variance is taken to grow as this power of the mean."""
        return 0

    def _deviances(self, y: Array, mean: Any) -> Any:
        power = self._power()
        if power == 0:
            return (y - mean) ** 2
        if (y <= 0 if power == 2 else y < 0).any():
            raise InputError(f"y must be {'above 0' if power == 2 else '0 or more'}")
        if power == 1:
            return 2 * (y * np.log(np.where(y > 0, y / mean, 1)) - y + mean)
        if power == 2:
            return 2 * (np.log(mean / y) + y / mean - 1)
        a, b = 1 - power, 2 - power
        return 2 * (y**b / (a * b) - y * mean**a / a + mean**b / b)

    def _score(self, y: Array, predicted: Array, weights: Array | None) -> float:
        """The share of the deviance that is explained."""
        y = y.astype(np.float64)
        left = np.average(self._deviances(y, predicted), weights=weights)
        whole = np.average(self._deviances(y, np.average(y, weights=weights)), weights=weights)
        return float(1 - left / whole if whole else left == 0)
