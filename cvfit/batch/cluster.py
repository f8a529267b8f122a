"""A dask.distributed cluster, as an ordinary executor."""

import contextlib
from collections.abc import Iterator
from concurrent.futures import Executor


@contextlib.contextmanager
def cluster_executor(address: str) -> Iterator[tuple[Executor, int]]:
    """The executor, and how many threads its workers have."""
    try:
        from distributed import Client
    except ImportError:
        raise ValueError("--scheduler needs dask.distributed: install cvfit with its extra [cluster]") from None
    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ValueError(f"no Dask scheduler answers at {address} ({error})") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=60)
        except TimeoutError:
            raise ValueError(f"the Dask scheduler at {address} has no workers") from None
        # Without pure=False, Dask would merge calls whose arguments are equal.
        yield client.get_executor(pure=False), sum(client.nthreads().values())
