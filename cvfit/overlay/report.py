"""`report.html`: a batch's results on one page that needs no server and no network."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import jinja2

from cvfit.io.files import replacing
from cvfit.overlay.svg import SWITCHES


def write_report(path: Path, rows: Iterable[list[Any]], earlier: int = 0) -> None:
    """Each row: source, frame, its pictures' path without suffix, status, reason, lines, angle, angle_std, rms.

    `earlier` of them were found by an earlier version.
    """
    pages = jinja2.Environment(loader=jinja2.PackageLoader("cvfit.overlay"), autoescape=True)
    with replacing(path) as draft, draft.open("w", encoding="utf-8") as file:
        file.writelines(pages.get_template("report.html").generate(rows=rows, layers=SWITCHES, earlier=earlier))
