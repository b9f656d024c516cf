"""The estimators beside scikit-learn's own, and within its tools."""

import numpy as np
import pytest
from loans import AMOUNT, LATE, NUMBERS, TABLE, TERMS, WEIGHTS, assert_near
from sklearn import base, linear_model, model_selection, pipeline, preprocessing

import trefoil

EXACT = {"solver": "newton-cholesky", "tol": 1e-10}


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (trefoil.LinearRegression(), linear_model.LinearRegression()),
        (trefoil.LogisticRegression(), linear_model.LogisticRegression(C=np.inf, **EXACT)),
        (trefoil.PoissonRegressor(), linear_model.PoissonRegressor(alpha=0, **EXACT)),
        (trefoil.GammaRegressor(), linear_model.GammaRegressor(alpha=0, **EXACT)),
        (
            trefoil.TweedieRegressor(power=1.3),
            linear_model.TweedieRegressor(power=1.3, alpha=0, **EXACT),
        ),
        (
            trefoil.TweedieRegressor(power=1),
            linear_model.TweedieRegressor(power=1, alpha=0, **EXACT),
        ),
    ],
    ids=repr,
)
def test_a_regression_is_scikit_learns(plain, ours, theirs):
    y, scales = LATE if base.is_classifier(ours) else AMOUNT, TERMS.max().to_numpy()
    ours.set_params(mode=plain).fit(TABLE, y, WEIGHTS)
    theirs.fit(TERMS / scales, y, WEIGHTS)
    assert list(ours.term_names_) == list(TERMS)
    assert_near(ours.coef_, theirs.coef_ / scales)
    assert_near(ours.intercept_, theirs.intercept_)
    assert_near(ours.score(TABLE, y, WEIGHTS), theirs.score(TERMS / scales, y, WEIGHTS))


def test_scikit_learns_tools(plain):
    ours = pipeline.make_pipeline(
        preprocessing.StandardScaler(), trefoil.LogisticRegression(mode=plain)
    )
    theirs = pipeline.make_pipeline(
        preprocessing.StandardScaler(), linear_model.LogisticRegression(**EXACT)
    )
    scores = model_selection.cross_val_score(theirs, NUMBERS, LATE, cv=2, scoring="neg_log_loss")
    grid = {"logisticregression__ridge": [1, 1000]}
    search = model_selection.GridSearchCV(ours, grid, cv=2, scoring="neg_log_loss")
    assert search.fit(NUMBERS, LATE).best_params_ == {"logisticregression__ridge": 1}
    assert_near(search.best_score_, scores.mean())
    assert_near(search.predict_proba(NUMBERS), theirs.fit(NUMBERS, LATE).predict_proba(NUMBERS))


def test_cross_validation_on_a_raw_frame(plain):
    model = trefoil.GradientBoostingClassifier(n_estimators=3, max_depth=1, mode=plain)
    y = np.where(TABLE.home == "rent", "yes", "no")
    assert list(model_selection.cross_val_score(model, TABLE, y, cv=2, scoring="roc_auc")) == [1, 1]
    assert not hasattr(base.clone(model.fit(TABLE, y)), "classes_")
