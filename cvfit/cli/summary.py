"""What a command says once its inputs are done, and its exit status."""

import math
import sys
from collections import Counter
from pathlib import Path

from cvfit.batch.work import ERROR, NO_LINE, OK
from cvfit.cli.messages import say, shown
from cvfit.cli.printing import aligned
from cvfit.inspection.summaries import SUMMARY_COLUMNS, Summary

REJECTED = 3
_DIGITS = {"std": 3, "cpk": 3}


def say_counts(counts: Counter[str], new: int, folder: Path | None) -> None:
    earlier = f" ({counts.total() - new} from an earlier run)" if counts.total() > new else ""
    where = "" if folder is None else f"; results are in {folder}"
    say(f"{counts[OK]} ok, {counts[NO_LINE]} without a line, {counts[ERROR]} with an error{earlier}{where}")


def say_summary(summary: Summary) -> None:
    rows = [list(map(_cell, SUMMARY_COLUMNS, spread.row())) for spread in summary.spreads]
    print(aligned([list(SUMMARY_COLUMNS), *rows]), end="", file=sys.stderr)
    notes = ((summary.marginal, "with a marginal value"), (summary.unread, "could not be read"))
    say(
        f"yield {100 * summary.passed / summary.parts:.4g}%: {summary.passed} of {summary.parts} passed"
        + "".join(f"; {count} {note}" for count, note in notes if count)
    )


def _cell(column: str, value: str | float) -> str:
    if isinstance(value, float):
        return "" if math.isnan(value) else f"{value:.{_DIGITS.get(column, 6)}g}"
    return shown(str(value))
