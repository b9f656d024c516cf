"""The estimators, `describe` and `evaluate`, beside NumPy on the same rows."""

import pickle
import resource

import numpy as np
import pandas as pd
import pytest
from loans import AMOUNT, LATE, NUMBERS, ROWS, TABLE, TERMS, WEIGHTS, assert_near, newton
from support import make_keys, on_a_cluster

import trefoil
from trefoil import Data


@pytest.fixture(scope="module")
def linear(plain):
    return trefoil.LinearRegression(mode=plain).fit(TABLE, AMOUNT)


def test_standard_errors_and_names(linear):
    x = np.column_stack([np.ones(ROWS), TERMS])
    variance = np.linalg.lstsq(x, AMOUNT, rcond=None)[1][0] / (ROWS - x.shape[1])
    errors = np.sqrt(variance * np.diag(np.linalg.inv(x.T @ x)))
    assert_near([linear.intercept_stderr_, *linear.coef_stderr_], errors)
    assert_near(linear.dispersion_, variance)
    assert (list(linear.feature_names_in_), linear.n_features_in_) == (list(TABLE), 3)


def test_the_same_table_in_any_form(plain, linear, tmp_path):
    whole = TABLE.assign(y=AMOUNT)
    whole[:40].to_csv(tmp_path / "top.csv", index=False)
    TABLE.to_csv(tmp_path / "x.csv", index=False)
    cells = TABLE.to_numpy()
    for x, y, join in [
        (cells, list(AMOUNT), "rows"),
        (tmp_path / "x.csv", Data(pd.Series(AMOUNT), 2), "rows"),
        ([Data(tmp_path / "top.csv", 0), Data(whole[40:], 2)], "y", "rows"),
        ([Data(cells[:40], 0), Data(cells[40:], 2)], [AMOUNT[:40], AMOUNT[40:]], "rows"),
        ([Data(cells[:, :2], 0), Data(cells[:, 2:], 2)], AMOUNT, "columns"),
    ]:
        model = trefoil.LinearRegression(mode=plain).fit(x, y, join=join)
        assert_near(model.coef_, linear.coef_)
        assert_near(model.predict(x, join=join), TERMS @ linear.coef_ + linear.intercept_)


def test_columns_are_found_by_name_and_a_model_lasts(linear, tmp_path):
    right = TERMS @ linear.coef_ + linear.intercept_
    linear.save(tmp_path / "model.onnx")
    with trefoil.Session(tmp_path / "model.onnx", mode="plain") as session:
        assert_near(session.run(None, TABLE)[0].ravel(), right)
    copy = trefoil.LinearRegression(mode="plain").fit(TABLE, AMOUNT)
    copy = pickle.loads(pickle.dumps(copy))
    assert_near(copy.predict(TABLE[["age", "home", "income"]].assign(other=1)), right)
    assert_near(copy.predict(TABLE.to_numpy()), right)
    with pytest.raises(trefoil.InputError, match="'age'"):
        linear.predict(TABLE[["home", "income"]])
    with pytest.raises(trefoil.InputError, match="2 columns, and the model has 3"):
        linear.predict(NUMBERS)
    with pytest.raises(trefoil.InputError, match="has no offset"):
        linear.predict(TABLE, offset=WEIGHTS)


def test_a_model_is_saved_whole_or_not_at_all(linear, tmp_path):
    path = tmp_path / "model.onnx"
    path.write_text("older")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            linear.save(path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert path.read_bytes() == b"older"
    linear.save(path)
    assert path.stat().st_mode & 0o777 == 0o600
    assert list(tmp_path.iterdir()) == [path]


def test_a_file_of_numbers(plain, tmp_path):
    np.save(tmp_path / "x.npy", NUMBERS)
    intercept, *coefficients = newton(NUMBERS, AMOUNT, lambda z: z, np.ones_like)
    model = trefoil.LinearRegression(mode=plain).fit(tmp_path / "x.npy", AMOUNT)
    assert_near(model.predict(tmp_path / "x.npy"), intercept + NUMBERS @ coefficients)


def test_codes_as_categories(plain, tmp_path):
    codes = pd.DataFrame({"zip": [7, 8, np.nan] * 10})
    codes.convert_dtypes().assign(other=0).to_csv(tmp_path / "x.csv", index=False)
    for source in codes, tmp_path / "x.csv":
        x = Data(source, columns=["zip"], text=["zip"])
        model = trefoil.LinearRegression(mode=plain).fit(x, [1, 5, 2] * 10)
        assert list(model.term_names_) == ["zip=8", "zip (missing)"]
    with pytest.warns(trefoil.DataWarning, match="'zip'.*not seen") as warned:
        assert_near(model.predict(pd.DataFrame({"zip": [8, 9]})), [5, 1])
    assert warned[0].filename == __file__


def test_an_exposure_by_name_or_as_values(plain):
    intercept, *coefficients = newton(NUMBERS, AMOUNT, np.exp, lambda m: m, np.log(WEIGHTS))
    right = np.exp(intercept + NUMBERS @ coefficients) * WEIGHTS
    model = trefoil.PoissonRegressor(mode=plain).fit(NUMBERS, AMOUNT, exposure=WEIGHTS)
    assert_near(model.predict(NUMBERS, exposure=WEIGHTS), right)
    table = TERMS[["income", "age"]].assign(log_years=np.log(WEIGHTS))
    assert_near(model.fit(table, AMOUNT, offset="log_years").predict(table), right)
    assert list(model.feature_names_in_) == ["income", "age"]


@pytest.mark.parametrize(
    "labels", [["no", "yes"], [False, True], [9, 10], ["0", "1"], [1 / 3, 1.0]]
)
def test_classes_keep_their_type(plain, labels):
    y = np.array(labels)[LATE.astype(int)]
    model = trefoil.LogisticRegression(mode=plain).fit(NUMBERS, y)
    assert model.classes_.dtype == y.dtype and list(model.classes_) == labels
    assert list(model.predict([[1e5, 20], [0, 70]])) == labels[::-1]


def test_trees_learn_what_no_line_can(plain):
    y = (TABLE.age > 45) ^ (TABLE.home == "rent")
    options = {"n_estimators": 3, "max_depth": 2, "learning_rate": 1, "mode": plain}
    x = TABLE[["age", "home"]]
    classifier = trefoil.GradientBoostingClassifier(**options, holdout=0.2, holdout_seed=1)
    assert classifier.fit(x, y).score(x, y) > 0.9
    assert classifier.holdout_metrics_["rows"] == 18 and classifier.holdout_metrics_["auc"] > 0.9
    regressor = trefoil.GradientBoostingRegressor(**options).fit(x, 1000 * y)
    assert regressor.score(x, 1000 * y) > 0.8


def test_parameters():
    model = trefoil.TweedieRegressor(ridge=2).set_params(power=1.2)
    assert repr(model) == "TweedieRegressor(power=1.2, ridge=2)"
    with pytest.raises(trefoil.InputError, match="no parameter 'alpha'"):
        model.set_params(alpha=1)


def test_a_failed_fit_leaves_no_model(plain):
    model = trefoil.LogisticRegression(mode=plain).fit(NUMBERS, LATE)
    with pytest.raises(trefoil.ConvergenceError, match="max_iter"):
        model.set_params(max_iter=2).fit(NUMBERS, NUMBERS[:, 1] > 40)
    assert not hasattr(model, "coef_")
    with pytest.raises(trefoil.NotFittedError, match="call fit"):
        model.predict(NUMBERS)


def test_collinear_columns_are_named(plain):
    with pytest.warns(trefoil.FitWarning, match="'age', 'months'.*collinear"):
        model = trefoil.LinearRegression(mode=plain).fit(
            TABLE.assign(months=TABLE.age * 12), AMOUNT
        )
    assert list(np.isnan(model.coef_stderr_)) == [False] * 4 + [True] * 2


@pytest.mark.parametrize(
    ("model", "x", "y", "message"),
    [
        (trefoil.LogisticRegression(), TABLE, np.ones(ROWS), "one class only"),
        (trefoil.LogisticRegression(), TABLE, np.arange(ROWS) % 3, "more than two classes"),
        (trefoil.LinearRegression(), TABLE, AMOUNT[1:], "y has 89 rows"),
        (trefoil.LinearRegression(), TABLE, "Age", "y: no table has a column 'Age'"),
        (trefoil.LinearRegression(), AMOUNT, AMOUNT, "rows and columns"),
        (trefoil.LinearRegression(), [Data(TABLE, 0), TABLE], AMOUNT, "values for each part"),
        (trefoil.LinearRegression(ridge=-1), TABLE, AMOUNT, "ridge must be"),
        (trefoil.TweedieRegressor(power=3), TABLE, AMOUNT, "power must be"),
        (trefoil.GradientBoostingRegressor(max_depth=None), TABLE, AMOUNT, "max_depth must be"),
        (trefoil.GradientBoostingRegressor(l2_regularization=0), TABLE, AMOUNT, "above 0"),
    ],
)
def test_refusals(plain, model, x, y, message):
    with pytest.raises(trefoil.InputError, match=message):
        model.set_params(mode=plain).fit(x, y)


def test_describe(plain):
    parts = [Data(TABLE[:30], 0), Data(TABLE[30:], 1)]
    summary = trefoil.describe(parts, quantiles=[0, 1], correlations=True, mode=plain)
    income, home, age = summary["columns"]
    assert_near([income["mean"], income["deviation"]], [TABLE.income.mean(), TABLE.income.std()])
    assert age["quantiles"] == [TABLE.age.min(), TABLE.age.max()]
    assert home["categories"] == TABLE.home.value_counts().to_dict()
    assert_near(summary["correlations"]["matrix"], TABLE[["income", "age"]].corr().to_numpy())
    assert trefoil.describe(NUMBERS, quantiles=[], mode=plain)["quantiles"] == []


def test_evaluate(plain, linear):
    model = trefoil.LogisticRegression(mode=plain).fit(TABLE, LATE)
    p = model.predict_proba(TABLE)[:, 1]
    got = trefoil.evaluate(model, TABLE, LATE)
    assert_near(got["auc"], np.mean(p[LATE, None] > p[~LATE]))
    assert_near(got["log_loss"], -np.log(np.where(LATE, p, 1 - p)).mean())
    parts = [Data(TABLE[:40], 0), Data(TABLE[40:], 2)]
    got = trefoil.evaluate(model, parts, [LATE[:40], LATE[40:]], metrics="accuracy")
    assert_near(got["accuracy"], np.mean((p > 0.5) == LATE))
    assert "auc" not in got
    got = trefoil.evaluate(linear, TABLE.assign(y=AMOUNT), "y")
    assert_near(got["rmse"], np.sqrt(np.mean((AMOUNT - linear.predict(TABLE)) ** 2)))


def test_on_a_cluster_each_has_only_its_own(tmp_path):
    def program(parties, number):
        own = [TABLE[["income", "home"]], TABLE[["age"]], None][number]
        x = [Data(own if number == owner else None, owner) for owner in (0, 1)]
        y = Data(np.where(LATE, "late", "due") if number == 1 else None, 1)
        model = trefoil.LogisticRegression(mode=parties, max_iter=6)
        with pytest.raises(trefoil.Error):
            model.fit(x, y, join="sideways" if number == 2 else "columns")
        model.fit(x, y, join="columns")
        return getattr(model, "coef_", None), model.predict(x, join="columns", to=2)

    right = newton(TERMS, LATE, lambda z: 1 / (1 + np.exp(-z)), lambda p: p * (1 - p))
    first, second, third = on_a_cluster(make_keys(tmp_path / "keys"), program)
    assert_near(first[0], [right[1:]])
    assert (first[1], second, third[0]) == (None, (None, None), None)
    assert list(third[1] == "late") == list(right[0] + TERMS @ right[1:] > 0)
