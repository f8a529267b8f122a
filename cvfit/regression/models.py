"""What `fit_linear` and `fit_polynomial` return."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from cvfit.core.compiled import Array, frozen
from cvfit.core.notebook import html_table
from cvfit.geometry.estimate import Estimate
from cvfit.geometry.points import as_floats
from cvfit.regression.data import Columns, by_name
from cvfit.regression.projection import Solution, blocks
from cvfit.regression.terms import Basis, in_own_units, term_name


@dataclass(frozen=True, eq=False, repr=False)
class Candidates:
    """The models that a choice was made among, simplest first. The least `criterion` won."""

    labels: tuple[str, ...]
    terms: Array  # how many
    rmse: Array  # on the points that were fitted
    loo_rmse: Array  # on each point, from the fit to all the others
    criterion: Array
    chosen: int

    def __len__(self) -> int:
        return len(self.terms)

    def __repr__(self) -> str:
        rows = [f"{'terms':>5} {'rmse':>11} {'loo_rmse':>11} {'criterion':>11}  model"]
        for k, label in enumerate(self.labels):
            numbers = f"{self.terms[k]:5d} {self.rmse[k]:11.5g} {self.loo_rmse[k]:11.5g} {self.criterion[k]:11.2f}"
            rows.append(f"{numbers}  {label}{'  <- chosen' if k == self.chosen else ''}")
        return "\n".join(rows)


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """y as a sum of terms in the variables `names`. Prints as its formula."""

    names: tuple[str, ...]
    method: str
    count: int
    _basis: Basis
    _solution: Solution
    _stated: float | None  # the variance that `sigma=` gave
    _columns: Columns

    @property
    def rmse(self) -> float:
        """The root mean square of y - `predict(x)` over the fitted points, by their weights."""
        return math.sqrt(self._solution.squares / self.count)

    @property
    def dof(self) -> float:
        """The degrees of freedom behind the errors, for Student's t; infinite with `sigma=`."""
        return self.count - len(self._basis.powers) if self._stated is None else math.inf

    @property
    def reduced_chi2(self) -> float:
        """Near 1 when the scatter matches `sigma=`; NaN without it."""
        return float(self._solution.scatter / (self._stated or math.nan))

    @property
    def _root(self) -> Array:
        return self._solution.root * math.sqrt(self._stated or self._solution.scatter)

    @property
    def terms(self) -> tuple[str, ...]:
        """A name for each term, such as `x1*x2^2`; `1` is the constant."""
        return tuple(term_name(term, self.names) for term in self._basis.powers.tolist())

    @property
    def covariance(self) -> Array:
        """Of the coefficients of `terms`."""
        root = self._plain()[1]
        return root @ root.T

    def estimates(self) -> tuple[Array, Array]:
        """The coefficient of each of `terms`, and its standard error."""
        coef, root = self._plain()
        return frozen(coef), frozen(np.hypot.reduce(np.abs(root), axis=1))

    def _plain(self) -> tuple[Array, Array]:
        coef, matrix = in_own_units(*self._basis, self._solution.coef)
        return coef, matrix @ self._root

    def predict(self, x: Any) -> Any:
        """y at `(N, d)` rows of x, or at one. With one variable, x may have any shape.

        The columns of a data frame, or of a dict, are taken by name.
        """
        return self._apply(x, lambda block: self._solution.coef[:, 0] @ block)

    def predict_std(self, x: Any) -> Any:
        """The standard error of `predict`: of the curve, not of a new noisy point."""
        return self._apply(x, lambda block: np.linalg.norm(self._root.T @ block, axis=0))

    def _variables(self, x: Any) -> Array:
        return as_floats(by_name(x, self._columns), "x")

    def _apply(self, x: Any, function: Any) -> Any:
        array, count = self._variables(x), len(self.names)
        if count == 1 and array.shape[1:] != (1,):
            array = array[..., None]
        if array.shape[-1:] != (count,):
            raise ValueError(f"x must have {count} columns, not shape {array.shape}")
        rows = frozen(np.ascontiguousarray(array.reshape(-1, count)))
        parts = [function(block) for _, block in blocks(rows, self._basis)]
        return np.concatenate([np.empty(0), *parts]).reshape(array.shape[:-1])[()]

    def formula(self, response: str = "y") -> str:
        """With enough digits to evaluate it: far from the origin, the terms cancel."""
        coef, (powers, centre, scale) = self._plain()[0], self._basis
        with np.errstate(all="ignore"):
            loss = (
                np.abs(coef) @ np.prod((np.abs(centre) + scale) ** powers, axis=1) / np.abs(self._solution.coef).sum()
            )
        digits = int(min(6 + math.log10(loss), 17)) if loss > 100 else 7
        pairs = zip(coef, self.terms, strict=True)
        text = " ".join(
            f"{'-' if c < 0 else '+'} {abs(c):.{digits}g}{'' if term == '1' else '*' + term}" for c, term in pairs
        )
        return f"{response} = {text[2:] if text[0] == '+' else '-' + text[2:]}"

    def __str__(self) -> str:
        return self.formula()

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self}, rmse {self.rmse:.4g}, {self.count} points, {self.method})"

    def _repr_html_(self) -> str:
        terms, coef = self.terms, Estimate(*self.estimates(), self.dof)
        title = f"{type(self).__name__}(rmse {self.rmse:.4g}, {self.count} points, {self.method})"
        return html_table(title, len(terms), lambda k: {"term": terms[k], "coefficient ± 95%": coef[k]}, whole=True)


@dataclass(frozen=True, eq=False, repr=False)
class LinearModel(Model):
    """y = intercept + coef . x"""

    @property
    def coef(self) -> Array:
        return self.estimates()[0][-len(self.names) :]

    @property
    def coef_std(self) -> Array:
        return self.estimates()[1][-len(self.names) :]

    @property
    def intercept(self) -> float:
        return float(self.estimates()[0][: -len(self.names)].sum())

    @property
    def intercept_std(self) -> float:
        return float(self.estimates()[1][: -len(self.names)].sum())


@dataclass(frozen=True, eq=False, repr=False)
class PolynomialModel(Model):
    """`candidates` holds the table behind `degree="auto"` or `prune=True`, and is None otherwise."""

    candidates: Candidates | None = None

    @property
    def coef(self) -> Array:
        """In the data's own units, constant first, one for each row of `powers`."""
        return self.estimates()[0]

    @property
    def coef_std(self) -> Array:
        return self.estimates()[1]

    @property
    def powers(self) -> Array:
        """`(terms, variables)`: the exponents of each term."""
        return frozen(self._basis.powers)

    @property
    def degree(self) -> int:
        return int(self._basis.powers.sum(axis=1).max())
