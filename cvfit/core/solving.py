"""Small symmetric systems inside kernels, where a call to LAPACK would cost more than the work."""

from cvfit.core.compiled import Array, inline, step


@step
def solve_in_place(matrix: Array, right: Array, band: int) -> None:
    """Replace `right` by the solution, for a positive definite matrix that is 0 from `band` off its diagonal on."""
    size = len(matrix)
    for k in range(size):
        for i in range(k + 1, min(k + band, size)):
            factor = matrix[k, i] / matrix[k, k]
            right[i] -= factor * right[k]
            for j in range(i, min(k + band, size)):
                matrix[i, j] -= factor * matrix[k, j]
    for k in range(size - 1, -1, -1):
        for j in range(k + 1, min(k + band, size)):
            right[k] -= matrix[k, j] * right[j]
        right[k] /= matrix[k, k]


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
