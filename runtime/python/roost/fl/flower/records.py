"""Flower's records and messages as Roost's tensors, and back. Nothing here is a pickle."""

from __future__ import annotations

import hashlib

import numpy as np
from flwr.app import Array, ArrayRecord, Metadata, RecordDict
from flwr.common import serde, serde_utils
from flwr.proto import message_pb2, recorddict_pb2

from roost.fl.tensors import Tensors

_OUTLINE = "outline"


def node_id(name: str) -> int:
    """Give the number by which Flower knows a node. The lowest few are Flower's own."""
    return int.from_bytes(hashlib.sha256(name.encode()).digest()[:7], "big") + 16


def pack(records: RecordDict) -> Tensors:
    """Make a tensor of each array's bytes, which are not copied, and one of all the rest."""
    outline = RecordDict()
    packed: Tensors = {}
    for key, record in records.items():
        if isinstance(record, ArrayRecord):
            outline[key] = bare = ArrayRecord()
            for name, array in record.items():
                packed[str(len(packed))] = np.frombuffer(array.data, np.uint8)
                bare[name] = Array(array.dtype, array.shape, array.stype, b"")
        else:
            outline[key] = record
    text = serde.recorddict_to_proto(outline).SerializeToString()
    return {**packed, _OUTLINE: np.frombuffer(text, np.uint8)}


def unpack(packed: Tensors) -> RecordDict:
    if not packed:
        return RecordDict()
    outline = recorddict_pb2.RecordDict.FromString(packed[_OUTLINE].tobytes())
    records = serde.recorddict_from_proto(outline)
    arrays = (array for record in records.array_records.values() for array in record.values())
    for number, array in enumerate(arrays):
        array.data = packed[str(number)].tobytes()
    return records


def metadata_to_text(metadata: Metadata) -> str:
    return str(serde_utils.metadata_to_proto(metadata).SerializeToString().hex())


def metadata_from_text(text: str) -> Metadata:
    return serde_utils.metadata_from_proto(message_pb2.Metadata.FromString(bytes.fromhex(text)))
