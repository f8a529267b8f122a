"""A dask.distributed cluster, as an ordinary executor."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from typing import Any

PATIENCE = 30.0  # seconds without any worker: enough for Dask to start one, or to restart one that died
_LOOK_EVERY = 0.5  # seconds


@contextlib.contextmanager
def cluster_executor(address: str, say: Callable[[str], None]) -> Iterator[tuple[Executor, int]]:
    """The executor, and how many threads its workers have. Dask itself would wait for ever for a worker."""
    try:
        from distributed import Client
    except ImportError:
        raise ValueError("--scheduler needs dask.distributed: install cvfit with its extra [cluster]") from None
    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ValueError(f"no Dask scheduler answers at {address} ({error})") from None
    deserted = ValueError(
        f"the Dask scheduler at {address} has no workers; start one, and with --out the same command does the rest"
    )
    with client:
        ended = threading.Event()
        if not (threads := _wait_for_threads(client, ended, say)):
            raise deserted
        executor = client.get_executor(pure=False)  # Otherwise Dask would merge calls whose arguments are equal.
        watch = threading.Thread(target=_watch, args=(client, executor, ended, say), daemon=True)
        watch.start()
        try:
            yield executor, threads
        except Exception:
            if ended.is_set():  # whatever the cancelled work made of it
                raise deserted from None
            raise
        finally:
            ended.set()
            watch.join(_LOOK_EVERY)


def _watch(client: Any, executor: Executor, ended: threading.Event, say: Callable[[str], None]) -> None:
    """Cancels the work once the workers have been gone too long."""
    with contextlib.suppress(Exception):  # A client that loses its scheduler cancels the work itself.
        while not ended.wait(_LOOK_EVERY):
            if not _wait_for_threads(client, ended, say):
                ended.set()
                executor.shutdown(wait=False)


def _wait_for_threads(client: Any, ended: threading.Event, say: Callable[[str], None]) -> int:
    """How many the workers have, or 0 if none comes."""
    deadline = time.monotonic() + PATIENCE
    if not (threads := sum(client.nthreads().values())):
        say(f"the Dask scheduler has no workers; waiting up to {PATIENCE:g} s for one")
    while not threads and time.monotonic() < deadline and not ended.wait(_LOOK_EVERY):
        threads = sum(client.nthreads().values())
    return int(threads)
