"""The cluster to use, and what it has to offer."""

import asyncio
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from whytree.errors import WhytreeError, import_optional, quoted
from whytree.memory import memory_limit

_SCHEDULER_TIMEOUT = 5  # seconds; a running scheduler answers at once, so a wrong address should fail soon
_WORKER_TIMEOUT = 60  # seconds; workers may still be starting


class Workers(NamedTuple):
    """What a cluster's workers have to offer."""

    size: int  # how many there are
    threads: int  # in all
    memory: float  # bytes, of the smallest
    most_threads: int  # on any one


def current_client() -> Any:
    """The Dask client that the user has started."""
    distributed = import_optional("distributed", "dask")
    try:
        return distributed.Client.current()
    except ValueError:
        raise WhytreeError(
            "learning from a Dask table needs a cluster; start a dask.distributed.Client first"
        ) from None


def workers_of(client: Any) -> Workers:
    """The cluster's workers, once there is at least one."""
    try:
        client.wait_for_workers(1, timeout=_WORKER_TIMEOUT)
    except TimeoutError:
        raise WhytreeError("the cluster has no workers; start some with `dask worker`") from None
    workers = client.sync(client.scheduler.identity, n_workers=-1)["workers"].values()  # -1 asks for all of them
    threads = [worker["nthreads"] for worker in workers]
    limits = [worker["memory_limit"] for worker in workers if worker["memory_limit"]]
    memory = min(limits) if limits else memory_limit()  # workers without a limit are taken to be like this machine
    return Workers(len(threads), sum(threads), memory, max(threads))


def threads_here() -> int:
    """The threads of the worker that runs this."""
    return int(import_optional("distributed", "dask").get_worker().state.nthreads)


async def _handshake(distributed: Any, address: str) -> None:
    """Open and close a connection in Dask's protocol."""
    security = distributed.Security().get_connection_args("client")  # from Dask's configuration, as a Client's is
    if address.startswith("tls://") and security["ssl_context"] is None:
        raise WhytreeError(f"{quoted(address)} needs certificates; name them in Dask's distributed.comm.tls settings")
    connection = await distributed.comm.connect(address, **security)
    await connection.close()


@contextmanager
def connected(address: str) -> Iterator[Any]:
    """A client that is connected to a scheduler, or to new worker processes here if the address is "local"."""
    distributed = import_optional("distributed", "dask")
    try:
        if address == "local":
            # Even with no dashboard a scheduler serves HTTP, and by default on the port of any other cluster here.
            on_any_free_port = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
            client = distributed.Client(
                host="127.0.0.1", threads_per_worker=1, scheduler_kwargs=on_any_free_port, silence_logs=logging.ERROR
            )
        else:
            # A Client would wait for ever on a port that accepts the connection but is not a scheduler's.
            asyncio.run(asyncio.wait_for(_handshake(distributed, address), _SCHEDULER_TIMEOUT))
            client = distributed.Client(address, timeout=_SCHEDULER_TIMEOUT)
    except WhytreeError:  # which is a ValueError
        raise
    except (OSError, ValueError):
        raise WhytreeError(
            f"no Dask scheduler answers at {quoted(address)}; give one such as tcp://host:8786, or local"
        ) from None
    with client, explaining_deaths():
        yield client


@contextmanager
def explaining_deaths() -> Iterator[None]:
    """Turn Dask's KilledWorker into advice.

    Dask makes up for a worker that dies, but gives up on a task that has killed several.
    """
    try:
        yield
    except import_optional("distributed", "dask").KilledWorker as error:
        raise WhytreeError(
            "the same task keeps killing its worker, most likely for lack of memory; "
            "use smaller partitions or files, or workers with more memory"
        ) from error


@contextmanager
def sending_large_objects() -> Iterator[None]:
    """Silence Dask's warning about large objects in a graph.

    It would rather that they were scattered, but then they could not be made again when a worker dies.
    """
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        yield
