"""A small table with text, gaps and amounts, and its terms as a regression should see them."""

import numpy as np
import pandas as pd

ROWS = 90
random = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "income": np.where(np.arange(ROWS) % 9, random.normal(4e4, 1e4, ROWS), np.nan),
        "home": random.choice(["own", "rent", None], ROWS),
        "age": random.integers(20, 70, ROWS),
    }
)
TERMS = pd.DataFrame(
    {
        "income": TABLE.income.fillna(TABLE.income.mean()),
        "income (missing)": TABLE.income.isna(),
        "home=rent": TABLE.home == "rent",
        "home (missing)": TABLE.home.isna(),
        "age": TABLE.age,
    }
).astype(float)
SCORE = (TERMS.income / 2e4 - TERMS["home=rent"] - TERMS.age / 30).to_numpy()
AMOUNT = np.exp(SCORE) * random.gamma(4, 1, ROWS)
LATE = random.logistic(size=ROWS) < SCORE
WEIGHTS = random.uniform(0.5, 2, ROWS)
NUMBERS = TERMS[["income", "age"]].to_numpy()


def newton(x, y, mean, variance, offsets=0):
    """The intercept and the coefficients of a regression with its canonical link."""
    x = np.column_stack([np.ones(len(x)), x])
    estimates = np.zeros(x.shape[1])
    for _ in range(30):
        means = mean(x @ estimates + offsets)
        estimates += np.linalg.solve(x.T * variance(means) @ x, x.T @ (y - means))
    return estimates


def assert_near(actual, expected):
    assert np.shape(actual) == np.shape(expected)
    np.testing.assert_allclose(actual, expected, rtol=2e-3, atol=2e-4 * np.abs(expected).min())
