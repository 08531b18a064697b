"""LightGBM trained by a gang of workers."""

from roost.adapters.lightgbm import LGBMClassifier, LGBMRegressor, train

__all__ = ["LGBMClassifier", "LGBMRegressor", "train"]
