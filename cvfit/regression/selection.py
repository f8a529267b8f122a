"""Choosing a polynomial's degree and terms.

Every candidate is a subspace of the largest model's columns, so one QR factorisation serves them all.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy.linalg import solve_triangular

from cvfit.core.compiled import Array, frozen
from cvfit.geometry.solve import EPSILON
from cvfit.regression.data import Data
from cvfit.regression.models import Candidates
from cvfit.regression.projection import blocks, independent_terms, require_independent, triangle
from cvfit.regression.terms import Basis, basis_for, in_own_units, term_name

MOST_PRUNED = 150  # terms


class Chooser:
    def __init__(self, data: Data, powers: Array) -> None:
        y = data.y
        self.data, self.basis = data._replace(y=y - y.mean()), basis_for(powers, data.x)
        self.upper = triangle(self.data, self.basis, 0.0)
        # Below this, a smaller sum of squares only fits the rounding of the data.
        grain = 64 * EPSILON * (np.abs(y).max() + np.ptp(y) * np.abs(self.basis.centre / self.basis.scale).max())
        self.floor = max(len(y) * grain**2, 1e-300)

    def criterion(self, squares: float, terms: int) -> float:
        """Schwarz's BIC, with a little more penalty, and much more as the terms approach the points."""
        count = len(self.data.y)
        penalty = (math.log(count) + 1) * terms * count / max(count - terms, 0.5)
        return count * math.log(max(squares, self.floor) / count) + penalty

    def by_degree(self) -> tuple[Array, Candidates]:
        """The powers of the best whole degree."""
        degrees, usable = self.basis.powers.sum(axis=1), independent_terms(self.upper, self.basis)
        sizes = [size for size in np.cumsum(np.bincount(degrees)).tolist() if size <= usable]
        table = self._table(sizes[-1], np.eye(sizes[-1]), sizes, [f"degree {d}" for d in range(len(sizes))])
        return self.basis.powers[: sizes[table.chosen]], table

    def by_pruning(self) -> tuple[Array, Candidates]:
        """Drop the least useful term, again and again, and keep the best model on the way."""
        powers, centre, scale = self.basis
        if len(powers) > MOST_PRUNED:
            raise ValueError(f"prune handles up to {MOST_PRUNED} terms, and this degree has {len(powers)}")
        require_independent(self.upper, self.basis, self.data.names)
        # The plain powers, as combinations of the basis: dropping x must not mean dropping (x - centre).
        to_basis = in_own_units(powers, -centre / scale, np.ones(len(scale)), np.zeros((len(powers), 2)))[1]
        columns, target = self.upper[:-1, :-1] @ to_basis, self.upper[:-1, -1]
        columns /= np.linalg.norm(columns, axis=0)
        kept, dropped = list(range(len(powers))), list[int]()
        while len(kept) > 1:
            q, upper = np.linalg.qr(columns[:, kept])
            inverse = solve_triangular(upper, np.eye(len(kept)))
            losses = (inverse @ (q.T @ target)) ** 2 / (inverse * inverse).sum(axis=1)
            dropped.append(kept.pop(1 + int(np.argmin(losses[1:]))))
        order = kept + dropped[::-1]
        labels = [("+ " if k else "") + term_name(powers[k], self.data.names) for k in order]
        table = self._table(len(powers), np.linalg.qr(columns[:, order])[0], range(1, len(order) + 1), labels)
        return powers[np.sort(order[: table.chosen + 1])], table

    def _table(self, size: int, rotation: Array, sizes: Sequence[int], labels: list[str]) -> Candidates:
        """Score nested models. Each spans the first few columns of Q @ rotation, for Q of the first `size` terms."""
        to_nested = solve_triangular(self.upper[:size, :size], rotation).T
        coordinates, last = rotation.T @ self.upper[:size, -1], np.array(sizes) - 1
        squares, left_out = np.zeros((2, len(last)))
        for rows, block in blocks(self.data.x, Basis(self.basis.powers[:size], *self.basis[1:])):
            q = to_nested @ block * (scales := self.data.row_scales(rows))
            residuals = self.data.y[rows] * scales - np.cumsum(q * coordinates[:, None], axis=0)[last]
            # Left out of the fit, a point's residual grows by 1 / (1 - its leverage).
            slack = np.maximum(1 - np.cumsum(q * q, axis=0)[last], 1e-12)
            squares += (residuals**2).sum(axis=1)
            left_out += np.where(slack.min(axis=1) > 1e-12, ((residuals / slack) ** 2).sum(axis=1), np.inf)
        scores = np.array([self.criterion(*pair) for pair in zip(squares, sizes, strict=True)])
        errors = (frozen(np.sqrt(total / len(self.data.y))) for total in (squares, left_out))
        return Candidates(
            tuple(labels), frozen(last + 1), next(errors), next(errors), frozen(scores), int(scores.argmin())
        )
