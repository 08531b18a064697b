"""XGBoost trained by a gang of workers."""

from roost.adapters.xgboost import XGBClassifier, XGBRegressor, train

__all__ = ["XGBClassifier", "XGBRegressor", "train"]
