"""What made a folder's rows: the version, the options and the columns. Later runs may differ in the first and last."""

import dataclasses
import hashlib
import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from cvfit.batch.columns import NUMBERS, OF_VIDEO

JOB = "job"  # the option that identifies a user's job
_CELL = re.compile(rb',("(?:[^"]|"")*"|[^,]*)')


class Run(NamedTuple):
    version: str
    options: dict[str, Any]  # each one's value, also where that was the default
    given: list[str]  # those that the user chose
    columns: list[str]  # after the standard ones

    @classmethod
    def from_row(cls, version: str, *texts: str) -> "Run":
        return cls(version, *map(json.loads, texts))

    def row(self) -> tuple[str, ...]:
        return self.version, *map(json.dumps, self[1:])

    def conflicts(self, other: "Run") -> list[str]:
        """The options that the user chose differently. A default that has changed is no choice of theirs."""
        return [key for key in sorted({*self.given, *other.given}) if self.options.get(key) != other.options.get(key)]

    def is_like(self, other: "Run") -> bool:
        """Whether the two would write the same rows."""
        mine, theirs = ([name for name in run.columns if name not in OF_VIDEO] for run in (self, other))
        return (self.version, self.options, mine) == (other.version, other.options, theirs)

    @property
    def is_unidentified(self) -> bool:
        """Whether it ran a user's job that no later one can be compared with."""
        return JOB in self.options and self.options[JOB] is None


def described(option: Any) -> Any:
    """In JSON terms. Folders store this, so an unchanged option must keep its description."""
    if isinstance(option, str | int | float | None):
        return option
    if isinstance(option, np.ndarray):
        return hashlib.sha256(repr(option.shape).encode() + option.tobytes()).hexdigest()[:16]
    if isinstance(option, dict):
        return {str(key): described(item) for key, item in option.items()}
    if isinstance(option, list | tuple):
        return [*map(described, option)]
    if dataclasses.is_dataclass(option):
        names = (field.name for field in dataclasses.fields(option) if field.compare)  # The rest follow from these.
        return {name: described(getattr(option, name)) for name in names}
    return repr(option)


def in_columns(rows: bytes, own: Sequence[str], wanted: list[str]) -> bytes:
    """Stored rows under another header. Cells move as they are, and new columns stay empty."""
    if own == wanted:
        return rows
    tails, parts = dict[bytes, bytes](), list[bytes]()
    for row in rows.split(b"\0")[:-1]:
        numbers = b",".join(row.split(b",", len(NUMBERS))[: len(NUMBERS)])
        if (tail := row[len(numbers) :]) not in tails:
            cells = dict(zip(own, _CELL.findall(tail), strict=True))
            tails[tail] = b"".join(b"," + cells.get(name, b"") for name in wanted) + b"\0"
        parts += numbers, tails[tail]
    return b"".join(parts)
