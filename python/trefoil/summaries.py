"""Joint statistics of owners' tables, and a model's metrics on them. Nothing else is revealed."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable
from typing import Any, Literal

from trefoil import _columns, _convert, _native, _parts
from trefoil._convert import Who
from trefoil._estimator import Estimator
from trefoil._jobs import Order
from trefoil._runs_jobs import TableSession
from trefoil._watch import Watching
from trefoil.errors import InputError
from trefoil.parties import Mode, Parties
from trefoil.session import Join, Session

Metric = Literal["auc", "log_loss", "accuracy", "rmse"]

_METRICS = {
    "auc": _native.METRIC_AUC,
    "log_loss": _native.METRIC_LOG_LOSS,
    "accuracy": _native.METRIC_ACCURACY,
    "rmse": _native.METRIC_RMSE,
}


def describe(
    X: Any,
    *,
    join: Join = "rows",
    quantiles: float | Iterable[float] = (0.25, 0.5, 0.75),
    correlations: bool = False,
    group_by: str | None = None,
    to: Who = 1,
    mode: Mode | Parties | None = None,
    progress: Watching = True,
) -> Any:
    """The summary of `trefoil describe`, as a dict. X is as for an estimator's fit.

    Only the parties `to` learn it, and on a cluster any other gets None.
    """
    with TableSession(mode, progress) as session:
        with session._describing():
            table = _columns.joint_table(X, join, session.parties._team.roles)
            levels = quantiles if isinstance(quantiles, Iterable) else [quantiles]
            options = {
                "join": table.join,
                "quantiles": tuple(_convert.real(level, "a quantile") for level in levels),
                "correlations": bool(correlations),
                "group_by": _convert.text_or_none(group_by),
            }
            parts = table.parts + _parts.places(_native.ROLE_OUTPUT, None, to)
        return session._summary(Order("describe", options), parts)


def _metric_set(metrics: Metric | Iterable[Metric] | None) -> int:
    """0 stands for the library's choice."""
    if metrics is None:
        return 0
    names = [metrics] if isinstance(metrics, str) else list(metrics)
    if not names:
        raise InputError("name at least one metric")
    return sum({_convert.choice(name, "a metric", _METRICS) for name in names})


def evaluate(
    model: Any,
    X: Any,
    y: Any,
    *,
    offset: Any = None,
    exposure: Any = None,
    join: Join = "rows",
    metrics: Metric | Iterable[Metric] | None = None,
    pos_label: object = None,
    prediction: str | None = None,
    to: Who = 1,
) -> Any:
    """The metrics of `trefoil evaluate`, as a dict. No party learns a prediction.

    model: a fitted estimator, or a Session. Its mode says where the parties are.
    X, y, offset, exposure: as for an estimator's fit.
    metrics: by default, the first three for two classes, and else "rmse".
    pos_label: the class whose probability the model gives, if the model does not say. By default
        it is the last in sorted order.
    prediction: the model's output, unless just one holds real numbers.

    Only the parties `to` learn them, and on a cluster any other gets None.
    """
    with contextlib.ExitStack() as stack:
        features = None
        if isinstance(model, Estimator):
            session, fitted = stack.enter_context(model._session())
            features = fitted.features
            if fitted.classes is None and metrics is None:
                metrics = "rmse"
        elif isinstance(model, Session):
            session = model
        else:
            raise InputError("the model is a fitted estimator, or a Session that has it open")
        with session._describing():
            if y is None:
                raise InputError("evaluate needs y: the target's values, or its column's name")
            table = _columns.for_model(session, features, X, join, offset=offset, exposure=exposure)
            if not isinstance(y, str):
                table.parts += _columns.target_parts(table, y, join, session.parties._team.roles)
            label = int(pos_label) if isinstance(pos_label, bool) else pos_label
            options = {
                "join": table.join,
                "target": _convert.text(y if isinstance(y, str) else _columns.NAMES["y"]),
                "positive": None if label is None else _convert.text(str(label)),
                "prediction": _convert.text_or_none(prediction),
                "metrics": _metric_set(metrics),
            }
            parts = table.parts + _parts.places(_native.ROLE_OUTPUT, None, to)
        return session._summary(Order("evaluate", options), parts)
