"""SciPy's sparse matrices, brought to the one form that the engine reads."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood._limits import MAX_DENSIFIED_CELLS
from sapwood._table.values import is_instance


def is_sparse(data: Any) -> bool:
    return is_instance(data, "scipy.sparse", "spmatrix", "sparray")


def canonical(matrix: Any, layout: str) -> Any:
    """The matrix as "csr" or "csc", with rising indices and no duplicates or stored zeros.

    It may share its arrays with the given matrix, which is left as it was.
    """
    # SciPy's own conversions trust the indices, and it caches what it once found out about them.
    if matrix.format in ("dok", "lil", "dia"):
        matrix = matrix.tocsr()
    if matrix.format == "coo":
        try:
            fresh = type(matrix)((matrix.data, (matrix.row, matrix.col)), shape=matrix.shape)
        except ValueError as error:
            raise _malformed(str(error)) from None
    else:
        _check_compressed(matrix)
        arrays = map(np.ascontiguousarray, (matrix.data, matrix.indices, matrix.indptr))
        fresh = type(matrix)(tuple(arrays), shape=matrix.shape)
    converted = fresh.asformat(layout)
    if not (converted.has_canonical_format and converted.data.all()):
        converted = converted.copy()
        converted.sum_duplicates()
        converted.eliminate_zeros()
    return converted


def _check_compressed(matrix: Any) -> None:
    n_major, n_minor = np.floor_divide(matrix.shape, getattr(matrix, "blocksize", 1))
    if matrix.format == "csc":
        n_major, n_minor = n_minor, n_major
    starts, indices = matrix.indptr, matrix.indices
    if starts.dtype.kind not in "iu" or indices.dtype.kind not in "iu" or indices.ndim != 1:
        raise _malformed("its index arrays are not lists of integers")
    if starts.shape != (n_major + 1,) or starts[0] != 0 or (starts[1:] < starts[:-1]).any():
        raise _malformed("indptr does not rise from 0 through every row or column")
    if not starts[-1] <= len(indices) == len(matrix.data):
        raise _malformed("indptr, indices and data disagree in length")
    used = indices[: starts[-1]]
    if len(used) and not 0 <= used.min() <= used.max() < n_minor:
        raise _malformed("an index lies outside its shape")


def _malformed(fault: str) -> ValueError:
    return ValueError(f"The sparse matrix X is malformed: {fault}. Build it afresh.")


def with_float64(matrix: Any) -> Any:
    """A canonical matrix with its values as float64."""
    if matrix.dtype.kind == "c":
        raise ValueError("X holds complex numbers. Complex data not supported: pass real parts.")
    return matrix.astype(np.float64, copy=False)


def densified(matrix: Any) -> NDArray[Any]:
    """The dense form, for a model whose columns are not all numbers."""
    if matrix.shape[0] * matrix.shape[1] > MAX_DENSIFIED_CELLS:
        raise ValueError(
            f"X is sparse, with the shape {matrix.shape}, and categorical columns need it dense. "
            "Pass X.toarray() if it fits in memory, or fit with categorical_features=None."
        )
    dense: NDArray[Any] = canonical(matrix, "csc").toarray()
    return dense
