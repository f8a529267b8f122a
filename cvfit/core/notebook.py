"""Results as tables in a notebook."""

import html
import math
from collections.abc import Callable
from typing import Any

_MOST_ROWS = 20  # about a screenful


def html_table(title: str, count: int, row: Callable[[int], dict[str, Any]], whole: bool = False) -> str:
    """The first of `count` rows, or with `whole` all. A column that is empty in all of them is left out."""
    rows = [
        {name: _text(value) for name, value in row(k).items()}
        for k in range(count if whole else min(count, _MOST_ROWS))
    ]
    names = [name for name in (rows[0] if rows else ()) if any(own[name] for own in rows)]
    head = "".join(f"<th>{html.escape(name)}</th>" for name in names)
    body = "".join(f"<tr>{''.join(f'<td>{own[name]}</td>' for name in names)}</tr>" for own in rows)
    caption = html.escape(title) + (f", the first {len(rows)}" if count > len(rows) else "")
    return f"<table><caption>{caption}</caption><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"


def _text(value: Any) -> str:
    number = getattr(value, "value", value)
    if number is None or (isinstance(number, float) and math.isnan(number)):
        return ""
    # Jupyter would take dollar signs for mathematics, unless each stands in an element of its own.
    return html.escape(f"{value:.6g}" if isinstance(value, float) else str(value)).replace("$", "<span>$</span>")
