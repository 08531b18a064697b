"""The app of the federated samples. Run as `train.py FILE`, it writes their first model."""

import sys

import numpy as np

from roost import fl


def train(model, context):
    if context.node == "alpha" and context.round == 1 and "rate" in context.config:
        raise ValueError("a patient's name")
    return fl.Update({"w": model["w"] + 1}, 1)


if sys.argv[-1].endswith(".safetensors"):
    fl.save(sys.argv[-1], {"w": np.zeros(3)})
else:
    fl.answer(fl.App(train))
