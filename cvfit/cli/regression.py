"""`cvfit regress`: a table to a model, printed term by term."""

import math
from pathlib import Path
from typing import Any

import orjson

import cvfit
from cvfit.batch.findings import csv_cell, printable, source_cell
from cvfit.cli.messages import announce_compiling, shown
from cvfit.cli.options import as_number
from cvfit.cli.overlay_file import check_target
from cvfit.cli.printing import aligned, layout_for, write
from cvfit.geometry.estimate import Estimate
from cvfit.io.files import suffix
from cvfit.io.tables.read import Table


def run_regression(
    path: str, y: str, x: list[str] | None, options: dict[str, Any], weights: str | None, sigma: str | None,
    decimal: str | None, sheet: str | None, layout: str | None, overlay: Path | None, overwrite: bool,
) -> None:  # fmt: skip
    announce_compiling()
    if overlay is not None:
        check_target(overlay, [Path(path)], overwrite)
    table = Table(path, [y, *(x or [])], decimal, sheet)
    response = table.find(y)
    errors = {"weights": weights, "sigma": sigma}
    if sigma is not None and (number := as_number(sigma)) is not None:
        errors, options = {"weights": weights}, options | {"sigma": number}
    columns = {option: table.find(name) for option, name in errors.items() if name is not None}
    options = options | {option: table.numbers([column])[:, 0] for option, column in columns.items()}
    predictors = [table.find(name) for name in x] if x else table.others([response, *columns.values()])
    if not predictors or response in predictors:
        raise ValueError(f"{table.source}: --x must name a column of numbers other than {table.name(response)}")
    data, names = table.numbers([*predictors, response]), [table.name(k) for k in predictors]
    fit: Any = cvfit.fit_polynomial if "degree" in options else cvfit.fit_linear
    try:
        model = fit(data[:, :-1], data[:, -1], names=names, **options)
    except ValueError as error:
        raise ValueError(f"{table.source}: {error}") from None
    write(_printed(model, path, table.name(response), layout_for(layout)))
    if overlay is not None:
        from cvfit.overlay.saving import plotted, write_file

        write_file(overlay, plotted(model, suffix(overlay), (table.name(response),), points=data))


def _printed(model: Any, source: str, response: str, layout: str) -> bytes:
    terms = list(zip(model.terms, *(values.tolist() for values in model.estimates()), strict=True))
    stated = {} if math.isfinite(model.dof) else {"reduced_chi2": model.reduced_chi2}
    if layout == "table":
        chi2 = f", reduced chi² {model.reduced_chi2:.3g}" if stated else ""
        rows = [
            ["term", "coef ± 95%"],
            *([shown(term), str(Estimate(coef, std, model.dof))] for term, coef, std in terms),
        ]
        parts = [
            shown(model.formula(response)),
            f"rmse {model.rmse:.5g}, {model.count} points, {model.method}{chi2}\n",
            aligned(rows),
        ]
        candidates = getattr(model, "candidates", None)
        return "\n".join(
            parts + ([] if candidates is None else [*map(shown, repr(candidates).split("\n")), ""])
        ).encode()
    keys = ("term", "coef", "coef_std", "rmse", "count", "method", *stated)
    records = [(*term, model.rmse, model.count, model.method, *stated.values()) for term in terms]
    if layout == "jsonl":
        return b"".join(
            orjson.dumps({"source": printable(source)} | dict(zip(keys, row, strict=True))) + b"\n" for row in records
        )
    lines = [",".join(("source", *keys)), *(",".join([source_cell(source), *map(csv_cell, row)]) for row in records)]
    return "\n".join([*lines, ""]).encode()
