"""scikit-learn's searches, with each fit as a task."""

from roost.adapters.sklearn import FailedFit, GridSearchCV, RandomizedSearchCV

__all__ = ["FailedFit", "GridSearchCV", "RandomizedSearchCV"]
