"""Pickles a NumPy array that views a memory-mapped file as a reference to that file.

Import this only once such an array has turned up, since it imports NumPy.
"""

from __future__ import annotations

import mmap
import os
import pickle
import weakref
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from roost._values import mapped_files
from roost._values.mapped_files import Region

_PAGES_PER_READ = 1 << 16
_ACCESS = {"r": mmap.ACCESS_READ, "r+": mmap.ACCESS_WRITE, "c": mmap.ACCESS_COPY}

#: Each mapping holds a descriptor, so the many views that a process may receive share one.
_received: weakref.WeakValueDictionary[tuple[object, ...], mmap.mmap] = (
    weakref.WeakValueDictionary()
)


def owners_of(array: object) -> list[Any]:
    """Give the array, what it is a view of, and so on down to the object that owns the memory."""
    owners = []
    while array is not None:
        owners.append(array)
        array = array.obj if isinstance(array, memoryview) else getattr(array, "base", None)
    return owners


def _address(array: Any) -> int:
    return int(array.__array_interface__["data"][0])


def region_under(owners: list[Any]) -> Region | None:
    """Give the mapping that holds an array's memory, if any, from its `owners_of`."""
    if not isinstance(owners[-1], mmap.mmap):
        return None
    return mapped_files.region_of(owners[-1], _address(np.frombuffer(owners[-1], np.uint8)))


def _bounds(array: Any) -> tuple[int, int]:
    """Give the addresses of its lowest byte and of the one after its highest."""
    reaches = [(length - 1) * step for length, step in zip(array.shape, array.strides, strict=True)]
    low = _address(array) + sum(each for each in reaches if each < 0)
    return low, low + sum(map(abs, reaches)) + array.itemsize


def _has_private_pages(array: Any) -> bool:
    """Whether this process has written to these pages of a copy-on-write mapping."""
    low, high = _bounds(array)
    first, end = low // mmap.PAGESIZE, -(-high // mmap.PAGESIZE)
    with Path("/proc/self/pagemap").open("rb", buffering=0) as pagemap:
        for page in range(first, end, _PAGES_PER_READ):
            pagemap.seek(page * 8)
            entries = np.frombuffer(pagemap.read(min(end - page, _PAGES_PER_READ) * 8), np.uint64)
            # An entry's top three bits say: in memory, swapped out, the file's own page.
            if np.isin(entries >> np.uint64(61), (0b100, 0b010)).any():
                return True
    return False


def _map(region: Region, length: int) -> mmap.mmap:
    file, mode, offset = region.file, region.mode, region.file_offset
    assert file is not None
    with file.opened(for_writing=mode == "r+") as descriptor:
        if os.fstat(descriptor).st_size < offset + length:
            raise file.refusal("it has become shorter than its mapping")
        key = file.identity, mode, offset, length
        mapping = None if mode == "c" else _received.get(key)
        if mapping is None or mapping.closed:
            mapping = mmap.mmap(descriptor, length, access=_ACCESS[mode], offset=offset)
            mapped_files.mark_as_input(mapping)
            _received[key] = mapping
    return mapping


@dataclass
class _Mapping:
    region: Region
    length: int

    def __reduce__(self) -> tuple[Any, ...]:
        return _map, (self.region, self.length)


def _view(
    mapping: mmap.mmap,
    layout: tuple[Any, ...],
    attributes: dict[str, Any],
    kind: Any,
    is_writable: bool,
) -> Any:
    """Rebuild an array over a mapping, with the `filename` and `offset` that joblib reads."""
    shape, dtype, start, strides = layout
    array = np.ndarray.__new__(np.memmap, shape, dtype, mapping, start, strides)
    vars(array).update(attributes, _mmap=mapping)
    array.flags.writeable = is_writable
    return array if kind is np.memmap else array.view(kind)


class MappedArrays:
    """The reducer for one pickle. Arrays that share a mapping also share one when unpickled."""

    def __init__(self) -> None:
        self._mappings: dict[mmap.mmap, _Mapping] = {}

    def reduce(self, array: Any, owners: list[Any], region: Region) -> Any:
        """Give NotImplemented for an array that has to be copied."""
        if array.size == 0 or (region.mode == "c" and _has_private_pages(array)):
            return NotImplemented
        if region.file is None:
            raise pickle.PicklingError(
                "the file that it maps has been deleted, or has no name; keep the file until the "
                "work is done, or pass numpy.array(x) to send the values"
            )
        kind = type(array)
        if kind.__reduce__ is not np.ndarray.__reduce__:  # It has more state, such as a mask.
            if region.mode != "r+" or not array.flags.writeable:
                return NotImplemented
            raise pickle.PicklingError(
                "it would be copied, and writes would not reach the file that it maps; "
                "pass the numpy.memmap itself, or x.copy() to send the values"
            )
        mapping = self._mappings.setdefault(owners[-1], _Mapping(region, len(owners[-1])))
        layout = array.shape, array.dtype, _address(array) - region.address, array.strides
        offset = region.file_offset + _bounds(array)[0] - region.address
        attributes = {"filename": region.file.path, "mode": region.mode, "offset": offset}
        return _view, (mapping, layout, attributes, kind, array.flags.writeable)
