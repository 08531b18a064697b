"""Roost inside other libraries. Users import these as `roost.xgboost` and so on."""
