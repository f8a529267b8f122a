"""The job of `cvfit fit`: an image's features, or a table's rows, to lines."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

import cvfit
from cvfit.batch.columns import value_of
from cvfit.batch.findings import Finding, block_of
from cvfit.cli.jobs import Scope
from cvfit.cli.options import as_number
from cvfit.core.compiled import Array
from cvfit.core.errors import NoLineError
from cvfit.core.words import METHODS
from cvfit.io.images.read import Frame

if TYPE_CHECKING:
    from cvfit.io.tables.read import Table


@dataclass(frozen=True)
class FitJob:
    scope: Scope
    features: str
    method: str
    ransac: bool | None
    threshold: float | None
    lines: int | str | None
    max_gap: float | None
    min_length: float | None
    angle: tuple[float, ...] | None
    loss: str | None
    solver: str
    rng: int | None
    smoothing: float | None
    min_contrast: float | None
    stroke: str
    max_width: float | None
    columns: str | None
    group: str | None
    weights: str | None
    sigma: str | None
    decimal: str | None
    sheet: str | None

    @property
    def extra_columns(self) -> tuple[str, ...]:
        optional = {"reduced_chi2": self.sigma, "group": self.group}
        columns = self.scope.with_unit("method", "slope", "intercept", *(name for name in optional if optional[name]))
        return *columns, "slope_std", "intercept_std"  # Last, so that the others are where release 0.1 had them.

    def __call__(self, frame: Frame) -> Finding:
        image = frame.pixels
        if self.group or self.weights or self.columns:
            raise ValueError("--columns, --group and --weights are for tables, and this is an image")
        options: dict[str, Any] = {"mask": self.scope.mask_for(image), "min_contrast": self.min_contrast}
        if self.features == "edges":
            points = cvfit.find_edges(image, smoothing=self.smoothing, **options)
        elif self.features == "ridges":
            points = cvfit.find_ridges(
                image, smoothing=self.smoothing, stroke=self.stroke, max_width=self.max_width, **options
            )
        else:
            points = cvfit.find_keypoints(image, kind=self.features, **options)
        if not len(points):
            raise NoLineError(f"no {self.features} stand out from the noise")
        return self._finding(points, self.ransac is not False, True, {"sigma": self._sigma(None)})

    def table(self, path: str) -> Finding:
        from cvfit.io.tables.read import Table

        if self.scope.roi is not None or self.scope.mask is not None:
            raise ValueError("--roi and --mask are for images, and this is a table")
        chosen, others = self.columns.split(",") if self.columns else [], [self.group, self.weights]
        others += [name for name in (self.sigma or "").split(",") if name and as_number(name) is None]
        table = Table(path, chosen or ["x", "y"], self.decimal, self.sheet)
        if len(chosen) not in (0, 2):
            raise ValueError(f"--columns takes two columns, X,Y, not {self.columns!r}")
        xy = [*map(table.find, chosen)] or table.xy([table.find(name) for name in others if name])
        errors = {
            "sigma": self._sigma(table),
            "weights": self.weights and table.numbers([table.find(self.weights)])[:, 0],
        }
        groups = table.texts(table.find(self.group)) if self.group else None
        finding = self._finding(table.numbers(xy, gaps=bool(self.ransac)), bool(self.ransac), False, errors, groups)
        return finding._replace(labels=(table.name(xy[1]), table.name(xy[0])) if table.names else ())

    def _sigma(self, table: "Table | None") -> Any:
        if self.sigma is None:
            return None
        parts = [(name, as_number(name)) for name in self.sigma.split(",")]
        if len(parts) > 2 or (table is None and any(value is None for _, value in parts)):
            raise ValueError(f"--sigma takes one or two numbers, or columns of a table, not {self.sigma!r}")
        values: list[Any] = [
            table.numbers([table.find(name)])[:, 0] if value is None and table else value for name, value in parts
        ]
        return np.stack(np.broadcast_arrays(values[0], values[-1]), axis=-1)

    def _finding(
        self, points: Any, ransac: bool, in_pixels: bool, errors: dict[str, Any], groups: list[str] | None = None
    ) -> Finding:
        methods = METHODS if self.method == "both" else (self.method,)
        names, labels, results, problem = list(dict.fromkeys(groups or [])), None, list[Any](), ""
        if groups is not None:
            numbers = {name: k for k, name in enumerate(names)}
            labels = np.array([numbers[name] for name in groups])
        for method in methods:  # With both, OLS is fitted to the points that RANSAC chose for TLS.
            try:
                if ransac and not results:
                    result, labels = self._sampled(points, method)
                elif labels is not None and labels.dtype != bool:
                    result = cvfit.fit_lines(
                        points, labels, method=method, solver=self.solver, loss=self.loss, **errors
                    )
                else:
                    used = points if labels is None else points[labels]
                    result = cvfit.fit_line(used, method=method, solver=self.solver, loss=self.loss, **errors)
            except NoLineError as error:
                if not results:
                    return Finding([], str(error), drawn=error, points=points)
                # TLS has answered, and that OLS cannot is part of the comparison.
                return self._rows(results, names, in_pixels)._replace(remark=str(error), points=points, inliers=labels)
            results.append(result)
        if empty := [name for name, valid in zip(names, np.atleast_1d(results[0].valid), strict=False) if not valid]:
            problem = f"no line fits group {', '.join(empty[:5])}" + (
                f" and {len(empty) - 5} more" if len(empty) > 5 else ""
            )
        return self._rows(results, names, in_pixels)._replace(problem=problem, points=points, inliers=labels)

    def _sampled(self, points: Any, method: str) -> tuple[Any, Array]:
        options: dict[str, Any] = {"method": method, "angle": self.angle, "rng": self.rng}
        if self.lines is None:
            return cvfit.ransac_line(points, self.threshold, **options)
        options |= {"max_gap": self.max_gap, "min_length": self.min_length}
        lines, labels = cvfit.ransac_lines(
            points, self.threshold, max_lines=self.lines if isinstance(self.lines, int) else None, **options
        )
        if not len(lines):
            long = f" of length {self.min_length:g} or more" if self.min_length else ""
            raise NoLineError(f"no line{long} has more support among the {len(points)} points than chance gives")
        return lines, labels

    def _rows(self, results: list[Any], names: list[str], in_pixels: bool) -> Finding:
        blocks = []
        for result in results:
            lines = cvfit.Lines.of([result]) if isinstance(result, cvfit.Line) else result
            whole = block_of(lines, 0, self.scope.pixel_size, in_pixels)
            own = {name: value_of(lines, name).tolist() for name in self.extra_columns if hasattr(lines, name)}
            for k in range(len(lines)):
                extras = {name: values[k] for name, values in own.items()}
                extras |= {"group": names[k] if names else None, "unit": self.scope.unit}
                blocks.append(whole._replace(numbers=whole.numbers[k : k + 1], dof=whole.dof[k : k + 1], extras=extras))
        return Finding(blocks, drawn=results)
