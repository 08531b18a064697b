"""A link with real nodes, for the tests of federated learning."""

import contextlib
import json
import time
from pathlib import Path

import numpy as np

from roost import fl

ZEROS = {"w": np.zeros(3, np.float32)}


def adding():
    """An app that adds its node's parameter `by`. A closure reaches workers by value."""

    def train(model, context):
        while "held_by" in context.parameters and Path(context.parameters["held_by"]).exists():
            time.sleep(0.01)
        return fl.Update({"w": model["w"] + np.float32(context.parameters.get("by", 1))})

    return fl.App(train)


class Federation(contextlib.ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder = folder

    def link(self, model=ZEROS, **options):
        options.setdefault("fraction_evaluate", 0)
        return self.enter_context(fl.Link(self.folder / "link", model, **options))

    def invite(self, name, *address, **options):
        fl.invite(self.folder / "link", name, self.folder / f"{name}.json", *address, **options)

    def node(self, name, app=None, **options):
        if not (self.folder / f"{name}.json").exists():
            self.invite(name)
        node = fl.Node(app or adding(), self.folder / f"{name}.json", self.folder / name, **options)
        return self.enter_context(node)

    def stage(self, name):
        node = fl.status(self.folder / "link").nodes.get(name)
        return node and node.stage

    def audit(self, name, event):
        lines = map(json.loads, (self.folder / name / "audit.log").read_text().splitlines())
        return [each for each in lines if each["event"] == event]
