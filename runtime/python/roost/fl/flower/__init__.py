"""Runs a Flower app on the real `flwr` package, with Roost's links and nodes as its transport."""

import os

# Flower reads these when it is imported. Roost contacts no address that its user did not give.
os.environ.setdefault("FLWR_TELEMETRY_ENABLED", "0")
os.environ.setdefault("FLWR_DISABLE_UPDATE_CHECK", "1")
