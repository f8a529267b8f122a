"""What goes to standard error: reasons, the notice of compiling, and progress."""

import contextlib
import re
import sqlite3
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor

from typer import Exit

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


class Misuse(ValueError):
    """The command cannot work as given, whatever its inputs hold. Exit status 2."""


def shown(text: str) -> str:
    """A file's name or cell cannot steer the terminal."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


def say(message: str) -> None:
    print(f"cvfit: {shown(message)}", file=sys.stderr, flush=True)


@contextlib.contextmanager
def reported() -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except KeyboardInterrupt:
        say("interrupted")
        raise Exit(130) from None
    except BrokenExecutor as error:
        say(f"{error}. The run is not complete; with --out, the same command does the rest")
        raise Exit(1) from None
    except (ValueError, OSError, sqlite3.Error) as error:
        say(
            f"{error.filename or 'cannot write'}: {error.strerror}"
            if isinstance(error, OSError) and error.strerror
            else str(error)
        )
        raise Exit(2 if isinstance(error, Misuse) else 1) from None


def announce_compiling() -> None:
    from cvfit.core.cache import on_compile

    def once() -> None:
        on_compile.clear()
        say("compiling for this machine. This happens once for each kind of job, and takes 15 to 20 s.")

    on_compile[:] = [once] if sys.stderr.isatty() else []


@contextlib.contextmanager
def progress(total: int | None, wanted: bool) -> Iterator[Callable[[], None]]:
    """A bar with the time left, on a terminal. Yields the function that advances it."""
    if not (wanted and sys.stderr.isatty()):
        yield lambda: None
        return
    from rich import progress as p
    from rich.console import Console

    columns = p.BarColumn(), p.MofNCompleteColumn(), p.TimeRemainingColumn(), p.TextColumn("left")
    with p.Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=sys.stdout.isatty()) as bar:
        task = bar.add_task("", total=total)
        yield lambda: bar.advance(task)
