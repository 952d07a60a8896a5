"""Independent jobs, spread over the cores."""

import multiprocessing
import os
import signal
import tempfile
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from typing import TypeVar

from hb_runtime.errors import Failure
from hb_runtime.processes import exit_on_signals
from hb_runtime.service import start_logging

from .progress import with_progress

T = TypeVar("T")


def in_parallel(jobs: Sequence[Callable[[], T]], description: str, log_level: int) -> list[T]:
    """The results, in the order of the jobs. Whatever ends this early ends the workers too, and removes their files."""
    os.environ.setdefault("OMP_NUM_THREADS", "1")  # the processes fill the cores already
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else None
    with (
        tempfile.TemporaryDirectory(prefix="hb-") as scratch,
        ProcessPoolExecutor(cores, multiprocessing.get_context("spawn"), _start_worker, (scratch, log_level)) as pool,
    ):
        try:
            signal.signal(signal.SIGINT, signal.SIG_IGN)  # workers inherit this: Ctrl-C is for their parent
            futures = [pool.submit(job) for job in jobs]
            exit_on_signals()
            return [future.result() for future in with_progress(futures, len(jobs), description)]
        except BrokenExecutor as error:
            raise Failure("a process that did part of the work was killed; is there enough memory?") from error
        except BaseException:
            for worker in multiprocessing.active_children():
                worker.terminate()
            raise


def _start_worker(scratch: str, log_level: int) -> None:
    tempfile.tempdir = scratch
    threading.Thread(target=_end_with_parent, daemon=True).start()
    start_logging(log_level)


def _end_with_parent() -> None:
    """A pool's worker would wait for ever for a parent that was killed."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
