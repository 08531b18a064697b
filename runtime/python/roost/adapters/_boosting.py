"""For LightGBM and XGBoost: splits the rows among a gang's members, and trains one model."""

from __future__ import annotations

import contextlib
import io
import os
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from roost._client.operations import count_slots
from roost.adapters._clients import current_client
from roost.client import Client
from roost.errors import InvalidRequest
from roost.future import Future
from roost.gangs import Member

# By default, no member gets fewer rows of one array: a smaller share is not worth a process.
_ROWS_PER_MEMBER = 500
_PEER_REPORT_S = 5


def _is_partitioned(data: Any) -> bool:
    """Tell a list of arrays or futures from a list of numbers or of rows."""
    return isinstance(data, list | tuple) and all(
        isinstance(part, Future) or getattr(part, "shape", ()) != () for part in data
    )


def _take(data: Any, rows: Any) -> Any:
    if hasattr(data, "iloc"):
        return data.iloc[rows]
    if hasattr(data, "to_batches") and not isinstance(rows, slice):  # An Arrow table.
        return data.take(rows)
    return (data.tocsr() if hasattr(data, "tocsr") else data)[rows]


def _piece(data: Any, index: int, count: int) -> Any:
    rows = data.shape[0]
    return _take(data, slice(rows * index // count, rows * (index + 1) // count))


def concatenate(data: Any) -> Any:
    """Join partitions by rows. Anything else is returned as it is."""
    if not _is_partitioned(data):
        return data
    if len(data) == 1:
        return data[0]
    if hasattr(data[0], "iloc"):
        return sys.modules["pandas"].concat(data)
    if hasattr(data[0], "to_batches"):
        return sys.modules["pyarrow"].concat_tables(data)
    if any(hasattr(part, "tocsr") for part in data):
        return sys.modules["scipy.sparse"].vstack(data, format="csr")
    return np.concatenate(data)


def _without_dask(client: Client, data: Any) -> Any:
    """Start each Dask collection in `data`, and put its partitions' futures in its place."""
    if type(data) is dict:
        return {name: _without_dask(client, value) for name, value in data.items()}
    if type(data) in {list, tuple}:
        return type(data)(_without_dask(client, value) for value in data)
    if not hasattr(data, "to_delayed"):
        return data
    if hasattr(data, "rechunk"):
        whole_rows = data.rechunk(dict.fromkeys(range(1, data.ndim), -1))
        return client.compute(list(whole_rows.to_delayed().ravel()))
    return client.compute(data.to_delayed())


@dataclass
class Share:
    """One member's rows."""

    features: Any
    columns: dict[str, Any]
    """Its part of the labels (`y`), and of whatever else was given for each row."""
    all_labels: Any
    """Every member's labels."""

    def with_every_class(self, member: Member) -> Share:
        """Add a row of weight 0 for each class that is missing here.

        The libraries' classifiers number the classes that they see, and members must agree.
        """
        labels = self.columns["y"]
        if labels.ndim > 1 and labels.shape[1] > 1:
            return self
        missing = np.setdiff1d(self.all_labels, labels)
        if not member.allreduce(np.array([float(len(missing))]))[0]:
            return self
        count = len(labels)
        rows = np.concatenate([np.arange(count), np.zeros(len(missing), dtype=int)])
        columns = {"sample_weight": np.ones(count), **self.columns}
        columns = {name: values[rows] for name, values in columns.items()}
        columns["y"][count:] = missing.reshape(-1, *labels.shape[1:])
        columns["sample_weight"][count:] = 0
        features = _take(self.features, rows) if len(missing) else self.features
        return Share(features, columns, self.all_labels)


def _form(part: Any) -> dict[str, Any]:
    """Describe a partition's columns, which must be the same in all partitions."""
    if not hasattr(part, "iloc"):
        return {"number of columns": part.shape[1:]}
    categories = {
        name: list(dtype.categories)
        for name, dtype in part.dtypes.items()
        if hasattr(dtype, "categories")
    }
    return {"columns": list(part.columns), "categories": categories}


def _check_forms(member: Member, pieces: int) -> None:
    forms = [_form(part) for part in member.partitions]
    first, wanted = member.broadcast((member.partition_indices[0], forms[0]), 0)
    for index, form in zip(member.partition_indices, forms, strict=True):
        for aspect in form:
            if form[aspect] != wanted.get(aspect):
                raise ValueError(
                    f"partitions {first // pieces} and {index // pieces} of X differ in their "
                    f"{aspect}: {wanted.get(aspect)} and {form[aspect]}"
                )


def _whole_column(name: str, column: Any, sizes: Any) -> Any:
    if _is_partitioned(column) and len(column) == len(sizes):
        for index, (part, size) in enumerate(zip(column, sizes, strict=True)):
            if len(part) != size:
                raise ValueError(
                    f"partition {index} has {size} rows in X, but {len(part)} in {name}"
                )
    values = np.asarray(concatenate(column))
    if len(values) != sizes.sum():
        raise ValueError(f"X has {sizes.sum()} rows, but {name} has {len(values)}")
    return values


def _share_of(member: Member, count: int, pieces: int, columns: dict[str, Any]) -> Share:
    """Join this member's partitions, and pick their rows from each of the per-row `columns`."""
    _check_forms(member, pieces)
    own = np.zeros(count)
    own[member.partition_indices] = [part.shape[0] for part in member.partitions]
    sizes = member.allreduce(own).astype(int)
    if not own.sum():
        empty = sorted({index // pieces for index in member.partition_indices})
        raise ValueError(
            f"member {member.rank} of {member.size} has no rows, from partitions {empty}; "
            "leave out empty partitions, or ask for fewer members"
        )
    ends = np.cumsum(sizes)
    rows = np.concatenate(
        [np.arange(ends[i] - sizes[i], ends[i]) for i in member.partition_indices]
    )
    given_sizes = sizes.reshape(-1, pieces).sum(axis=1)
    whole = {name: _whole_column(name, column, given_sizes) for name, column in columns.items()}
    own_columns = {name: values[rows] for name, values in whole.items()}
    return Share(concatenate(list(member.partitions)), own_columns, whole["y"])


def pooled_sample(
    member: Member, features: Any, most: int, seed: int, rows: int | None = None
) -> tuple[Any, int]:
    """Give every member the same sample of at most `most` rows, and the number of all rows.

    Each member draws from its first `rows` rows, or from all, in proportion to their number.
    """
    own = np.zeros(member.size, dtype=np.int64)
    own[member.rank] = features.shape[0] if rows is None else rows
    ends = np.cumsum(member.allreduce(own))
    total = int(ends[-1])
    count = np.diff(ends * min(most, total) // total, prepend=0)[member.rank]
    random = np.random.default_rng([abs(seed), member.rank])
    drawn = _take(features, np.sort(random.choice(own[member.rank], count, replace=False)))
    return concatenate([member.broadcast(drawn, root) for root in range(member.size)]), total


def lost_a_peer(error: Exception) -> NoReturn:
    """Report a broken connection, but only after the member that caused it has had time to.

    The gang's error then names the real cause, and this member is stopped while it sleeps.
    """
    time.sleep(_PEER_REPORT_S)
    raise ConnectionError(f"the connection to another member broke: {error}") from error


def threads() -> int:
    """The CPUs that the running task holds."""
    return int(os.environ.get("OMP_NUM_THREADS", "1").partition(",")[0])


def own_gpu(member: Member, index: int = 0) -> int:
    """Give the index, among the gang's GPUs on this host, of one of the member's own."""
    visible = [each for each in os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",") if each]
    return member.local_rank * (len(visible) // int(os.environ["LOCAL_WORLD_SIZE"])) + index


def _train_as_member(
    member: Member,
    fit: Callable[..., Any],
    count: int,
    pieces: int,
    columns: dict[str, Any],
    arguments: dict[str, Any],
) -> Any:
    share = _share_of(member, count, pieces, columns)
    if member.rank == 0:
        return fit(member, share, **arguments)
    with contextlib.redirect_stdout(io.StringIO()):  # All members print the same log.
        fit(member, share, **arguments)
    return None


def _default_members(client: Client, parts: Sequence[Any], cpus: int) -> int:
    most = count_slots(client) // cpus or len(parts)  # With no worker yet, one for each partition.
    if len(parts) > 1:
        return min(most, len(parts))
    if isinstance(parts[0], Future):
        rows = client.submit(lambda part: part.shape[0], parts[0]).result()
    else:
        rows = parts[0].shape[0]
    return max(min(most, int(rows) // _ROWS_PER_MEMBER), 1)


def train_on_gang(
    fit: Callable[..., Any],
    features: Any,
    columns: Mapping[str, Any],
    arguments: dict[str, Any],
    *,
    members: int | None,
    client: Client | None,
    options: Mapping[str, Any] | None,
    undistributed: str | None = None,
) -> Any:
    """Call `fit(member, share, **arguments)` on each member, and return rank 0's result.

    `undistributed` names a setting that is right only for a single member, and says why.
    """
    if members is not None and members < 1:
        raise ValueError(f"members must be at least 1, not {members}")
    if columns["y"] is None:
        raise ValueError("y is required")
    client, options = client or current_client(), options or {}
    given = {name: column for name, column in columns.items() if column is not None}
    features, given, arguments = _without_dask(client, (features, given, arguments))
    if _is_partitioned(features):
        parts = list(features)
    else:
        is_array = isinstance(features, Future) or hasattr(features, "shape")
        parts = [features if is_array else np.asarray(features)]
    if not parts:
        raise ValueError("X has no partitions")
    members = members or _default_members(client, parts, int(options.get("cpus", 1)))
    if undistributed and members > 1:
        raise InvalidRequest(
            f"{members} members cannot train with {undistributed}; change that setting, or write "
            'members=1 with options={"cpus": ...} to train on all rows in one process'
        )
    pieces = -(-members // len(parts))

    def place(part: Any, index: int) -> Any:
        if not isinstance(part, Future):
            return client._put(_piece(part, index, pieces))
        return part if pieces == 1 else client.submit(_piece, part, index, pieces)

    futures = [place(part, index) for part in parts for index in range(pieces)]
    gang = client.options(**options).gang(
        _train_as_member,
        fit,
        len(futures),
        pieces,
        given,
        arguments,
        size=members,
        partitions=futures,
    )
    try:
        return gang.result()[0]
    finally:
        gang.cancel()  # In case Ctrl-C has ended the wait.


def whole_sets(sets: Sequence[tuple[Any, Any]] | None) -> list[tuple[Any, Any]]:
    """Every member evaluates all of each set, so that all see one score and stop together."""
    if isinstance(sets, tuple) and not isinstance(sets[0], tuple):
        sets = [sets]
    return [(concatenate(features), concatenate(labels)) for features, labels in sets or ()]


def per_set(values: Sequence[Any] | None, sets: Sequence[Any], name: str) -> list[Any]:
    """One whole array, or None, for each evaluation set."""
    if values is not None and len(values) != len(sets):
        raise ValueError(f"eval_set has {len(sets)} sets, but {name} has {len(values)}")
    return [None] * len(sets) if values is None else [concatenate(value) for value in values]


def as_class(model: Any, plain: type) -> Any:
    """A shallow copy of `model` that is of the library's own class."""
    copy: Any = object.__new__(plain)
    vars(copy).update(vars(model))
    return copy
