"""The cluster to use, and what it has to offer."""

import asyncio
import logging
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from whytree.errors import WhytreeError, optional, quoted
from whytree.memory import memory_limit

_PATIENCE = 5  # seconds, for a scheduler to answer
_WORKERS_PATIENCE = 60


class Workers(NamedTuple):
    size: int
    threads: int  # in all
    memory: float  # bytes, of the smallest
    most_threads: int  # on any one


def current_client() -> Any:
    try:
        return optional("distributed", "dask").default_client()
    except WhytreeError:
        raise
    except ValueError:
        raise WhytreeError(
            "learning from a Dask table needs a cluster; start a dask.distributed.Client first"
        ) from None


def workers_of(client: Any) -> Workers:
    try:
        client.wait_for_workers(1, timeout=_WORKERS_PATIENCE)
    except TimeoutError:
        raise WhytreeError("the cluster has no workers; start some with `dask worker`") from None
    found = client.sync(client.scheduler.identity, n_workers=-1)["workers"].values()
    memory, threads = min(own["memory_limit"] or math.inf for own in found), [own["nthreads"] for own in found]
    return Workers(len(threads), sum(threads), memory if memory < math.inf else memory_limit(), max(threads))


async def _greet(comm: Any, address: str) -> None:
    await (await comm.connect(address)).close()


@contextmanager
def connected(address: str) -> Iterator[Any]:
    """To a scheduler, or else to new worker processes here if the address is "local"."""
    distributed = optional("distributed", "dask")
    try:
        if address == "local":
            client = distributed.Client(
                host="127.0.0.1", threads_per_worker=1, dashboard_address=None, silence_logs=logging.ERROR
            )
        else:
            # A Client would wait for ever on a port that accepts the connection but is not a scheduler's.
            asyncio.run(asyncio.wait_for(_greet(distributed.comm, address), _PATIENCE))
            client = distributed.Client(address, timeout=_PATIENCE)
    except (OSError, ValueError):
        raise WhytreeError(
            f"no Dask scheduler answers at {quoted(address)}; give one such as tcp://host:8786, or local"
        ) from None
    with client:
        yield client


@contextmanager
def sending_large_objects() -> Iterator[None]:
    """Dask would rather that they were scattered, but then they could not be made again when a worker dies."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        yield
