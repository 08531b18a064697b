"""A Flower ClientApp as the app of a Roost node."""

from __future__ import annotations

import functools
import json

import flwr.app
from flwr.app.message.message import TaskIdentity

from roost.errors import InvalidRequest
from roost.fl.apps import App, Context, Update
from roost.fl.flower import records
from roost.fl.flower.project import Project, load
from roost.fl.tensors import Tensors


def _answer(reference: str, folder: str, contents: Tensors, context: Context) -> Update:
    if "metadata" not in context.config:
        raise InvalidRequest("this node runs a Flower app, and its link does not")
    metadata = records.metadata_from_text(context.config["metadata"])
    TaskIdentity.run_id = metadata.run_id
    TaskIdentity.node_id = metadata.dst_node_id
    TaskIdentity.task_id = context.round
    theirs = flwr.app.Context(
        metadata.run_id,
        metadata.dst_node_id,
        context.parameters,
        records.unpack(context.state),
        json.loads(context.config["run_config"]),
    )
    message = flwr.app.Message(metadata=metadata, content=records.unpack(contents))
    reply = load(reference, folder)(message, theirs)
    if not isinstance(reply, flwr.app.Message):
        raise InvalidRequest(f"the ClientApp gave a {type(reply).__name__}, not a Message")
    context.state = records.pack(theirs.state)
    if reply.has_content():
        return Update(records.pack(reply.content))
    return Update(
        {"error": reply.error.code, "reason": bytearray((reply.error.reason or "").encode())}
    )


def app_of(project: Project) -> App:
    """Only the workers import the ClientApp, so all that it does counts against their budget."""
    return App(functools.partial(_answer, project.reference("clientapp"), str(project.folder)))
