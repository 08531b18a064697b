"""What a Flower ServerApp sends its messages through."""

from __future__ import annotations

import json
import logging
import threading
import time
import uuid
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from flwr.app import Error, Message, RecordDict
from flwr.common.constant import ErrorCode
from flwr.serverapp import Grid
from flwr.supercore.run import Run

from roost._core import fl as _fl
from roost.fl.flower import records
from roost.fl.tensors import Items, from_items, to_items

_log = logging.getLogger("roost.fl")

#: How often a wait looks for Ctrl-C, lost nodes and a link that has ended, in seconds.
_SLICE = 0.1
_REMINDER = 60


@dataclass
class _Sent:
    message: Message
    node: str
    #: When its node was last seen connected.
    seen: float


class RoostGrid(Grid):  # type: ignore[misc]
    """Every message ends in a reply: the node's, or an error that says why there is none."""

    def __init__(
        self,
        exchange: _fl.Exchange,
        run_id: int,
        run_config: dict[str, Any],
        absence_max: float,
        check: Callable[[], None],
    ) -> None:
        self._exchange = exchange
        self._run = Run.create_empty(run_id)
        self._run_config = json.dumps(run_config)
        self._absence_max = absence_max
        self._check = check
        self._names: dict[int, str] = {}
        self._lock = threading.Lock()  # Flower's older strategies send from many threads.
        self._unanswered: dict[int, _Sent] = {}
        self._replies: dict[str, Message] = {}

    def set_run(self, run: Run) -> None:
        self._run = run

    @property
    def run(self) -> Run:
        return self._run

    def create_message(
        self,
        content: RecordDict,
        message_type: str,
        dst_node_id: int,
        group_id: str,
        ttl: float | None = None,
    ) -> Message:
        return Message(content, dst_node_id, message_type, ttl=ttl, group_id=group_id)

    def get_node_ids(self) -> list[int]:
        self._check()
        connected = {records.node_id(name): name for name in sorted(self._exchange.connected())}
        self._names.update(connected)
        return list(connected)

    def push_messages(self, messages: Iterable[Message]) -> list[str]:
        listed = list(messages)
        self.get_node_ids()
        # A strategy sends one content to many nodes, and that is stored once.
        groups: dict[int, list[Message]] = {}
        for message in listed:
            vars(message.metadata)["_message_id"] = uuid.uuid4().hex  # Flower has no setter.
            if message.metadata.dst_node_id in self._names:
                groups.setdefault(id(message.content), []).append(message)
            else:
                self._fail(message, ErrorCode.NODE_UNAVAILABLE, "no node has that id")
        for group in groups.values():
            self._send(group)
        return [message.metadata.message_id for message in listed]

    def _send(self, group: list[Message]) -> None:
        nodes = [self._names[each.metadata.dst_node_id] for each in group]
        configs = [
            {
                "type": each.metadata.message_type,
                "metadata": records.metadata_to_text(each.metadata),
                "run_config": self._run_config,
            }
            for each in group
        ]
        contents = to_items(records.pack(group[0].content))
        with self._lock:
            numbers = self._exchange.send(contents, list(zip(nodes, configs, strict=True)))
            for number, message, node in zip(numbers, group, nodes, strict=True):
                self._unanswered[number] = _Sent(message, node, time.monotonic())

    def _fail(self, message: Message, code: int, reason: str) -> None:
        self._replies[message.metadata.message_id] = Message(Error(code, reason), reply_to=message)

    def _take(self, sent: _Sent, items: Items, failure: str) -> None:
        if failure:
            self._fail(sent.message, ErrorCode.CLIENT_APP_RAISED_EXCEPTION, failure)
            return
        try:
            packed = from_items(items)
            body = (
                Error(int(packed["error"]), packed["reason"].tobytes().decode())
                if "error" in packed
                else records.unpack(packed)
            )
        except Exception as fault:
            body = Error(
                ErrorCode.UNKNOWN, f"the reply of {sent.node} is none of Flower's: {fault!r}"
            )
        self._replies[sent.message.metadata.message_id] = Message(body, reply_to=sent.message)

    def _collect(self, timeout: float) -> None:
        self._check()
        arrived = self._exchange.receive(timeout)
        connected, now = self._exchange.connected(), time.monotonic()
        with self._lock:
            for number, items, failure in arrived:
                if sent := self._unanswered.pop(number, None):
                    self._take(sent, items, failure)
            for number, sent in list(self._unanswered.items()):
                metadata = sent.message.metadata
                if sent.node in connected:
                    sent.seen = now
                if now - sent.seen > self._absence_max:
                    why = f"node {sent.node} has not been connected for {self._absence_max:g} s"
                    self._fail(sent.message, ErrorCode.NODE_UNAVAILABLE, why)
                elif time.time() > metadata.created_at + metadata.ttl:
                    why = f"node {sent.node} has not replied within the message's ttl"
                    self._fail(sent.message, ErrorCode.MESSAGE_UNAVAILABLE, why)
                else:
                    continue
                self._withdraw(number)

    def _withdraw(self, number: int) -> None:
        del self._unanswered[number]
        self._exchange.withdraw(number)

    def _awaited(self, ids: set[str]) -> dict[int, str]:
        with self._lock:
            return {
                number: sent.node
                for number, sent in self._unanswered.items()
                if sent.message.metadata.message_id in ids
            }

    def pull_messages(self, message_ids: Iterable[str]) -> list[Message]:
        self._collect(0)
        return [self._replies.pop(each) for each in message_ids if each in self._replies]

    def send_and_receive(
        self, messages: Iterable[Message], *, timeout: float | None = None
    ) -> list[Message]:
        ids = self.push_messages(messages)
        began = reminded = time.monotonic()
        while awaited := self._awaited(set(ids)):
            now, nodes = time.monotonic(), ", ".join(sorted(awaited.values()))
            if timeout is not None and now - began >= timeout:
                _log.warning("going on after %g s without a reply from %s", timeout, nodes)
                with self._lock:
                    for number in awaited.keys() & self._unanswered.keys():
                        self._withdraw(number)
                break
            if now - reminded >= _REMINDER:
                _log.warning("waiting for a reply from %s", nodes)
                reminded = now
            self._collect(_SLICE)
        return self.pull_messages(ids)
