"""Small symmetric systems inside kernels, where a call to LAPACK would cost more than the work."""

from cvfit.core.compiled import Array, inline, step


@step
def solve_banded(bands: Array, right: Array) -> None:
    """In place, for a positive definite matrix whose entry (i, i + j) is `bands[i, j]`."""
    size, width = bands.shape
    for k in range(size):
        for i in range(1, min(width, size - k)):
            factor = bands[k, i] / bands[k, 0]
            right[k + i] -= factor * right[k]
            for j in range(i, width):
                bands[k + i, j - i] -= factor * bands[k, j]
    for k in range(size - 1, -1, -1):
        for j in range(1, min(width, size - k)):
            right[k] -= bands[k, j] * right[k + j]
        right[k] /= bands[k, 0]


@step
def invert_in_place(matrix: Array) -> None:
    """Of a positive definite matrix (Gauss-Jordan)."""
    for k in range(len(matrix)):
        pivot, matrix[k, k] = 1 / matrix[k, k], 1.0
        for j in range(len(matrix)):
            matrix[k, j] *= pivot
        for i in range(len(matrix)):
            if i != k:
                factor, matrix[i, k] = matrix[i, k], 0.0
                for j in range(len(matrix)):
                    matrix[i, j] -= factor * matrix[k, j]


@inline
def dot(a: Array, b: Array) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total
