"""Federated learning. A link holds the model and runs the rounds; nodes dial it, and train."""

from roost.fl.apps import App, Context, Evaluation, Update, answer
from roost.fl.history import NodeProgress, NodeResult, Phase, Result, Round, Status, plot, status
from roost.fl.numpy_clients import from_numpy_client
from roost.fl.partitions import dirichlet_partition, iid_partition
from roost.fl.privacy import DifferentialPrivacy
from roost.fl.running import Link, Node, invite, make_key, revoke, simulate
from roost.fl.strategies import (
    FedAdagrad,
    FedAdam,
    FedAvg,
    FedAvgM,
    FedMedian,
    FedProx,
    FedTrimmedAvg,
    FedYogi,
    Krum,
    MultiKrum,
    Scaffold,
    Strategy,
)
from roost.fl.tensors import Tensors, from_state_dict, load, save, to_state_dict

__all__ = [
    "App",
    "Context",
    "DifferentialPrivacy",
    "Evaluation",
    "FedAdagrad",
    "FedAdam",
    "FedAvg",
    "FedAvgM",
    "FedMedian",
    "FedProx",
    "FedTrimmedAvg",
    "FedYogi",
    "Krum",
    "Link",
    "MultiKrum",
    "Node",
    "NodeProgress",
    "NodeResult",
    "Phase",
    "Result",
    "Round",
    "Scaffold",
    "Status",
    "Strategy",
    "Tensors",
    "Update",
    "answer",
    "dirichlet_partition",
    "from_numpy_client",
    "from_state_dict",
    "iid_partition",
    "invite",
    "load",
    "make_key",
    "plot",
    "revoke",
    "save",
    "simulate",
    "status",
    "to_state_dict",
]
