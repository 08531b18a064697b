"""scikit-learn's searches: through joblib, and through roost.sklearn."""

import os
import pickle
import time

import joblib
import numpy as np
import pytest
from sklearn import model_selection
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import RidgeClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MinMaxScaler, PolynomialFeatures, StandardScaler

import roost
import roost.sklearn

X, y = make_classification(n_samples=1200, n_features=784, n_informative=30, random_state=0)
SMALL = X[:90, :20], y[:90]


def scores(search):
    return {key: list(value) for key, value in search.cv_results_.items() if "_test_" in key}


class Misbehaving(ClassifierMixin, BaseEstimator):
    def __init__(self, how=None):
        self.how = how

    def fit(self, features, labels):
        if self.how == "crash":
            os._exit(7)
        if self.how == "hang":
            time.sleep(600)
        self.classes_ = np.unique(labels)
        self.pid_ = os.getpid()
        self.backend_ = type(joblib.parallel.get_active_backend()[0]).__name__
        return self

    def predict(self, features):
        return np.zeros(len(features), dtype=int)


def test_a_candidate_that_outgrows_its_budget_gets_error_score_and_the_rest_their_own():
    pipeline = Pipeline([("features", "passthrough"), ("model", RidgeClassifier())])
    modest = [StandardScaler(), MinMaxScaler(), "passthrough"]
    # 600 rows of 308,505 products take 1.4 GiB.
    grid = {"features": [modest[0], PolynomialFeatures(2), *modest[1:]]}
    search = roost.sklearn.GridSearchCV(pipeline, grid, cv=2, error_score=-1)
    told = pytest.warns(FitFailedWarning, match=r"(?s)2 fits failed out of.*MemoryBudgetExceeded")
    with roost.Client(n_workers=2, memory_limit="1GiB"), told:
        search.fit(X, y)
    serial = model_selection.GridSearchCV(pipeline, {"features": modest}, cv=2).fit(X, y)

    for split in range(2):
        first, greedy, *rest = search.cv_results_[f"split{split}_test_score"]
        assert greedy == -1
        assert [first, *rest] == list(serial.cv_results_[f"split{split}_test_score"])
    assert [(fit.candidate, fit.split) for fit in search.failures_] == [(1, 0), (1, 1)]
    assert {fit.error.budget_bytes for fit in search.failures_} == {1 << 30}
    assert (pickle.loads(pickle.dumps(search)).predict(X) == serial.predict(X)).all()


def test_the_joblib_backend_gives_the_serial_result(client):
    forest = RandomForestClassifier(n_estimators=5, random_state=0)
    search = model_selection.GridSearchCV(forest, {"max_depth": [1, 3, 6]}, cv=3)
    weights = np.linspace(1, 2, len(y))
    with joblib.parallel_config(backend="roost", client=client):
        spread = clone(search).fit(X, y, sample_weight=weights)
    assert scores(spread) == scores(search.fit(X, y, sample_weight=weights))


def test_a_randomized_search_gives_the_serial_result(client):
    arguments = RidgeClassifier(), {"alpha": np.logspace(-2, 4, 20)}
    keywords = {"n_iter": 4, "random_state": 1, "cv": 3}
    with joblib.parallel_config(backend="roost", client=client):
        spread = clone(roost.sklearn.RandomizedSearchCV(*arguments, **keywords)).fit(*SMALL)
    serial = model_selection.RandomizedSearchCV(*arguments, **keywords).fit(*SMALL)
    assert (scores(spread), spread.best_params_) == (scores(serial), serial.best_params_)
    assert spread.failures_ == []


@pytest.mark.filterwarnings(
    "ignore:One or more of the", "ignore::sklearn.exceptions.FitFailedWarning"
)
@pytest.mark.parametrize("n_jobs", [None, 1])
def test_a_crash_fails_every_metric_of_its_candidate_only(client, n_jobs):
    search = roost.sklearn.GridSearchCV(
        Misbehaving(),
        {"how": ["crash", None]},
        cv=2,
        n_jobs=n_jobs,
        scoring=["accuracy", "recall"],
        refit="accuracy",
        return_train_score=True,
    )
    with joblib.parallel_config(backend="roost", client=client):
        search.fit(*SMALL)
    for column in ("test_accuracy", "test_recall", "train_accuracy"):
        assert list(np.isnan(search.cv_results_[f"mean_{column}"])) == [True, False]
    assert [(fit.params, fit.error.exit_code) for fit in search.failures_] == [
        ({"how": "crash"}, 7)
    ] * 2


def test_a_search_in_which_every_fit_is_stopped_says_why(client):
    search = roost.sklearn.GridSearchCV(Misbehaving(), {"how": ["hang"]}, cv=2)
    limited = joblib.parallel_config(backend="roost", client=client, time_limit="1s")
    with limited, pytest.raises(ValueError, match=r"(?s)All the 2 fits failed.*TimeLimitExceeded"):
        search.fit(*SMALL)


def test_error_score_raise_gives_the_typed_error(client):
    search = roost.sklearn.GridSearchCV(Misbehaving(), {"how": ["crash"]}, error_score="raise")
    with joblib.parallel_config(backend="roost", client=client), pytest.raises(roost.WorkerCrashed):
        search.fit(*SMALL)


def test_the_refit_runs_here_under_the_callers_own_backend():
    with roost.Client(n_workers=1), joblib.parallel_config(backend="threading"):
        best = roost.sklearn.GridSearchCV(Misbehaving(), {}, cv=2).fit(*SMALL).best_estimator_
    assert (best.pid_, best.backend_) == (os.getpid(), "ThreadingBackend")
