"""The columns of a linear model: products of powers of its variables, centred and scaled."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cvfit.core.compiled import Array, exact, exact_kernel
from cvfit.geometry.double import plus, times, two_sum

_LANES = 128  # rows at a time in extended precision


class Basis(NamedTuple):
    """Column k is the product over variables j of `((x[j] - centre[j]) / scale[j]) ** powers[k, j]`."""

    powers: Array
    centre: Array
    scale: Array  # powers of two, so that scaling is exact


def powers_up_to(degree: int, variables: int) -> Array:
    """Every term of at most this total degree, lowest first."""
    picks = (pick for d in range(degree + 1) for pick in itertools.combinations_with_replacement(range(variables), d))
    return np.array([[pick.count(j) for j in range(variables)] for pick in picks])


def basis_for(powers: Array, x: Array) -> Basis:
    """Centred where that keeps the model the same: where each term's lower powers are all there."""
    present, centre, scale = set(map(tuple, powers.tolist())), np.zeros(x.shape[1]), np.ones(x.shape[1])
    for j, column in enumerate(x.T):
        low, high = float(column.min()), float(column.max())
        if all((*term[:j], term[j] - 1, *term[j + 1 :]) in present for term in present if term[j]):
            centre[j] = (low + high) / 2
        scale[j] = math.ldexp(1, math.frexp(max(high - centre[j], centre[j] - low))[1])
    return Basis(powers, centre, scale)


def term_name(term: Sequence[int], names: Sequence[str]) -> str:
    return (
        "*".join(name if power == 1 else f"{name}^{power}" for name, power in zip(names, term, strict=True) if power)
        or "1"
    )


@exact_kernel
def fill_columns(x: Array, powers: Array, centre: Array, scale: Array, columns: Array) -> None:
    """Row k of `columns` becomes term k at each row of x."""
    for k in range(len(powers)):
        column = columns[k]
        for i in range(len(x)):
            column[i] = 1.0
        for j in range(x.shape[1]):
            middle, shrink = centre[j], 1 / scale[j]
            for _ in range(powers[k, j]):
                for i in range(len(x)):
                    column[i] *= (x[i, j] - middle) * shrink


@exact
def _fill_exactly(x: Array, powers: Array, centre: Array, scale: Array, work: Array, high: Array, low: Array) -> None:
    for k in range(len(powers)):
        for i in range(len(x)):
            high[k, i], low[k, i] = 1.0, 0.0
    for j in range(x.shape[1]):
        middle, shrink = centre[j], 1 / scale[j]
        for i in range(len(x)):
            a, b = two_sum(x[i, j], -middle)
            work[0, i], work[1, i] = a * shrink, b * shrink
        for k in range(len(powers)):
            for _ in range(powers[k, j]):
                for i in range(len(x)):
                    high[k, i], low[k, i] = times((high[k, i], low[k, i]), (work[0, i], work[1, i]))


@exact_kernel
def residual_moments(
    x: Array, y: Array, weights: Array | None, powers: Array, centre: Array, scale: Array, coef: Array
) -> tuple[Array, float]:
    """The columns times the weighted residuals, in extended precision, and their sum of squares.

    `coef` holds a (high, low) pair for each term. At the least-squares solution the first result is zero.
    """
    terms = len(powers)
    high, low, work = np.empty((terms, _LANES)), np.empty((terms, _LANES)), np.empty((2, _LANES))
    sum_high, sum_low, squares = np.zeros((terms, _LANES)), np.zeros((terms, _LANES)), np.zeros(_LANES)
    for start in range(0, len(y), _LANES):
        part = y[start : start + _LANES]
        _fill_exactly(x[start : start + _LANES], powers, centre, scale, work, high, low)
        for i in range(len(part)):
            work[0, i], work[1, i] = part[i], 0.0
        for k in range(terms):
            factor = (-coef[k, 0], -coef[k, 1])
            for i in range(len(part)):
                work[0, i], work[1, i] = plus((work[0, i], work[1, i]), times(factor, (high[k, i], low[k, i])))
        for i in range(len(part)):
            work[0, i], work[1, i] = two_sum(work[0, i], work[1, i])
            residual = work[0, i]
            if weights is not None:
                work[0, i], work[1, i] = times((residual, work[1, i]), (weights[start + i], 0.0))
            squares[i] += residual * work[0, i]
        for k in range(terms):
            for i in range(len(part)):
                product = times((work[0, i], work[1, i]), (high[k, i], low[k, i]))
                sum_high[k, i], sum_low[k, i] = plus((sum_high[k, i], sum_low[k, i]), product)
    moments = np.empty(terms)
    for k in range(terms):
        total = (0.0, 0.0)
        for i in range(_LANES):
            total = plus(total, (sum_high[k, i], sum_low[k, i]))
        moments[k] = total[0] + total[1]
    return moments, squares.sum()


@exact_kernel
def in_own_units(powers: Array, centre: Array, scale: Array, coef: Array) -> tuple[Array, Array]:
    """Multiply out the basis in extended precision: the plain powers' coefficients, and the matrix for that."""
    terms = len(powers)
    plain, matrix = np.empty(terms), np.zeros((terms, terms))
    for row in range(terms):
        total = (0.0, 0.0)
        for k in range(terms):
            entry = (1.0, 0.0)
            for j in range(powers.shape[1]):
                have, want, ways = powers[k, j], powers[row, j], 1.0
                for n in range(have - want):
                    entry, ways = times(entry, (-centre[j] / scale[j], 0.0)), ways * (have - n) / (n + 1)
                entry = times(entry, (ways / scale[j] ** want if have >= want else 0.0, 0.0))
                if entry[0] == 0:
                    break
            matrix[row, k], total = entry[0], plus(total, times(entry, (coef[k, 0], coef[k, 1])))
        plain[row] = total[0] + total[1]
    return plain, matrix
