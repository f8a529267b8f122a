"""A dask.distributed cluster, as an ordinary executor."""

import asyncio
import contextlib
import functools
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future
from typing import Any

import cloudpickle

PATIENCE = 30.0  # seconds without any worker: enough for Dask to start one, or to restart one that died
_LOOK_EVERY = 0.5  # seconds
_LONGEST_SILENCE = 60.0  # seconds that a busy scheduler may take to answer: twice Dask's own limit for a connection
_LOST = "the Dask scheduler was lost, or cancelled the work"
_DESERTED = "the Dask scheduler has no workers; start one"


class Cluster(Executor):
    """In place of Dask's own executor, which leaves a future pending for ever if fetching its result fails.

    Calls and results travel as bytes. Left to Dask, a call that a worker cannot load ends that worker, and a result
    that cannot travel fails all that are fetched with it.
    """

    def __init__(self, client: Any, **options: Any) -> None:
        self._client = client
        self._options = options | {"pure": False}  # Otherwise Dask would merge calls whose arguments are equal.
        self._pending: set[Future[Any]] = set()
        self.lost: Exception | None = None

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Future[Any]:
        def cvfit_job(call: bytes) -> bytes:  # Nested, it travels by value, so Dask need not import cvfit.
            try:
                return cloudpickle.dumps(cloudpickle.loads(call)())
            except (Exception, SystemExit) as error:
                raise RuntimeError(f"on a Dask worker: {error!r}") from None

        try:
            call = cloudpickle.dumps(functools.partial(function, *arguments, **keywords))
        except Exception as error:
            raise ValueError(f"the job cannot be sent to a cluster: {error}") from None
        remote = self._client.submit(cvfit_job, call, **self._options)
        future = asyncio.run_coroutine_threadsafe(self._fetch(remote), self._client.loop.asyncio_loop)
        self._pending.add(future)
        future.add_done_callback(self._pending.discard)
        if self.lost:  # asked last, as `abandon` may run meanwhile
            future.cancel()
        return future

    async def _fetch(self, remote: Any) -> Any:
        fetching = asyncio.ensure_future(remote)
        fetching.add_done_callback(lambda task: task.cancelled() or task.exception())  # Unread, it would be logged.
        try:
            await asyncio.wait([fetching])  # It is never cancelled: that would break the client's later fetches.
            result = fetching.result()
        except (OSError, CancelledError) as error:
            raise BrokenExecutor(_LOST) from error
        finally:
            remote.release()  # An error's traceback would keep it, and its frame, on the scheduler.
        return cloudpickle.loads(result)

    def abandon(self, cause: Exception) -> None:
        """Cancels all work, now and to come, without asking the cluster."""
        self.lost = cause
        for future in self._pending.copy():
            future.cancel()


def dependable(executor: Executor) -> Executor:
    """A user's own executor, or a `Cluster` on the same client and options if it is Dask's."""
    if type(executor).__module__ != "distributed.cfexecutor":
        return executor
    return Cluster(executor._client, **executor._kwargs)  # type: ignore[attr-defined]


@contextlib.contextmanager
def cluster_executor(address: str, say: Callable[[str], None]) -> Iterator[tuple[Executor, int]]:
    """The executor, and how many threads its workers have. Dask itself would wait for ever for a worker."""
    with _connected(address) as client:
        cluster, ended = Cluster(client), threading.Event()
        threads = _wait_for_threads(client, ended, say)
        watch = threading.Thread(target=_watch, args=(client, cluster, ended, say), daemon=True)
        watch.start()
        try:
            yield cluster, threads
        except Exception:
            if cluster.lost:  # whatever the cancelled work made of it
                raise cluster.lost from None
            raise
        finally:
            ended.set()
            watch.join(_LOOK_EVERY)


def _connected(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise ValueError("--scheduler needs dask.distributed: install cvfit with its extra [cluster]") from None
    try:
        return Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ValueError(f"no Dask scheduler answers at {address} ({error})") from None


def _watch(client: Any, cluster: Cluster, ended: threading.Event, say: Callable[[str], None]) -> None:
    """Gives the work up once the scheduler is gone, or the workers have been for too long."""
    try:
        while not ended.wait(_LOOK_EVERY):
            _wait_for_threads(client, ended, say)
    except BrokenExecutor as cause:
        cluster.abandon(cause)


def _wait_for_threads(client: Any, ended: threading.Event, say: Callable[[str], None]) -> int:
    """How many the workers have. It is an error if none comes."""
    deadline = time.monotonic() + PATIENCE
    if not (threads := _threads(client)):
        say(f"the Dask scheduler has no workers; waiting up to {PATIENCE:g} s for one")
    while not threads:
        if time.monotonic() > deadline or ended.wait(_LOOK_EVERY):
            raise BrokenExecutor(_DESERTED)
        threads = _threads(client)
    return threads


def _threads(client: Any) -> int:
    try:
        return sum(client.nthreads(callback_timeout=_LONGEST_SILENCE).values())
    except Exception as error:  # Its kind depends on how far the client has got with closing.
        raise BrokenExecutor(_LOST) from error
