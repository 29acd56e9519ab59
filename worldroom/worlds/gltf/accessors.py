"""Decodes accessors, glTF's typed windows on its buffers, into numpy arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from worldroom.worlds.gltf import limits
from worldroom.worlds.gltf.document import Document
from worldroom.worlds.gltf.refusals import damaged, too_many
from worldroom.worlds.gltf.schema import DTYPES, Accessor, Sparse

WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT2": 4, "MAT3": 9, "MAT4": 16}


class Accessors:
    """Copies only the rows asked for, so many meshes can share one huge accessor cheaply."""

    def __init__(self, document: Document) -> None:
        self.views = document.views
        self._document = document
        self._stored: dict[int, NDArray[Any]] = {}
        self._sparse_elements = 0

    def check_bounds(self) -> None:
        """Refuses accessors that overrun their buffer views, or that claim too much without one."""
        unstored = 0
        for index, accessor in enumerate(self._document.root.accessors):
            if accessor.buffer_view is None:
                size = DTYPES[accessor.component_type].itemsize * WIDTHS[accessor.type]
                unstored += accessor.count * size
            else:
                self._dense(index, accessor)
        if unstored > limits.MAX_EXPANDED_BYTES:
            what = "bytes once its sparse and Draco accessors are expanded"
            raise too_many(what, unstored, limits.MAX_EXPANDED_BYTES)

    def vectors(
        self, index: int, kind: str, rows: NDArray[np.uint32] | None = None
    ) -> NDArray[np.float32]:
        """Finite values of shape (rows, width). `rows` must be in range; None means all."""
        stored = self._read(index, kind)
        values: NDArray[np.float32] = (stored if rows is None else stored[rows]).astype(np.float32)
        if self._document.root.accessors[index].normalized and stored.dtype.kind != "f":
            values = np.maximum(values / np.float32(np.iinfo(stored.dtype).max), np.float32(-1))
        if not np.isfinite(values).all():
            raise damaged(f"accessor {index} holds NaN or infinite coordinates")
        return values

    def indices(self, index: int) -> NDArray[np.uint32]:
        stored = self._read(index, "SCALAR")
        if stored.dtype.kind != "u":
            raise damaged(f"accessor {index} holds indices that are not unsigned integers")
        return stored[:, 0].astype(np.uint32)

    def _read(self, index: int, kind: str) -> NDArray[Any]:
        accessor = self._document.root.accessors[index]
        if accessor.type != kind:
            raise damaged(f"accessor {index} is {accessor.type} where {kind} is needed")
        if index not in self._stored:
            values = self._dense(index, accessor)
            if accessor.sparse:
                values = self._patched(index, values, accessor.sparse)
            self._stored[index] = values
        return self._stored[index]

    def _dense(self, index: int, accessor: Accessor) -> NDArray[Any]:
        dtype = DTYPES[accessor.component_type]
        shape = (accessor.count, WIDTHS[accessor.type])
        if accessor.buffer_view is None:
            return np.broadcast_to(np.zeros(1, dtype), shape)
        return self._window(index, accessor.buffer_view, accessor.byte_offset, dtype, shape)

    def _patched(self, index: int, dense: NDArray[Any], sparse: Sparse) -> NDArray[Any]:
        self._sparse_elements += max(len(dense), sparse.count)
        if self._sparse_elements > limits.MAX_SPARSE_ELEMENTS:
            raise too_many(
                "or more elements in sparse accessors",
                self._sparse_elements,
                limits.MAX_SPARSE_ELEMENTS,
            )
        where, what = sparse.indices, sparse.values
        row_type = DTYPES[where.component_type]
        rows = self._window(
            index, where.buffer_view, where.byte_offset, row_type, (sparse.count, 1)
        )
        if sparse.count and int(rows.max()) >= len(dense):
            raise damaged(f"accessor {index} has a sparse index that is out of range")
        patched = dense.copy()
        patched[rows[:, 0]] = self._window(
            index, what.buffer_view, what.byte_offset, dense.dtype, (sparse.count, dense.shape[1])
        )
        return patched

    def _window(
        self, index: int, view: int, offset: int, dtype: np.dtype[Any], shape: tuple[int, int]
    ) -> NDArray[Any]:
        count, width = shape
        if count == 0:
            return np.empty(shape, dtype)
        data = self._document.views[view]
        row_bytes = width * dtype.itemsize
        stride = self._document.root.buffer_views[view].byte_stride or row_bytes
        if stride < row_bytes:
            raise damaged(f"accessor {index} has elements that are wider than their stride")
        if offset + stride * (count - 1) + row_bytes > len(data):
            raise damaged(f"accessor {index} runs past the end of its buffer view")
        return np.ndarray(shape, dtype, data, offset, (stride, dtype.itemsize))
