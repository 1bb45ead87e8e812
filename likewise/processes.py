"""This process's share of the machine, and its place among those that a launcher such as torchrun started."""

import atexit
import gc
import os
import sys
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from accelerate import PartialState


def thread_count() -> int:
    """As many as torch uses, if it is loaded; else as the environment or the cores allow."""
    if torch := sys.modules.get("torch"):
        return torch.get_num_threads()
    asked = os.environ.get("OMP_NUM_THREADS", "")
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return int(asked) if asked.isdecimal() else cores or 1


def is_launched() -> bool:
    return int(os.environ.get("WORLD_SIZE", "1")) > 1


def processes() -> "PartialState":
    import torch
    from accelerate import PartialState

    # Without `cpu`, Accelerate takes several processes on CPUs for several separate runs.
    return PartialState(cpu=not torch.accelerator.is_available())


def my_share(count: int) -> slice:
    """This process's equal part of `count` items."""
    if not is_launched():
        return slice(0, count)
    team = processes()
    return slice(*(count * (team.process_index + step) // team.num_processes for step in (0, 1)))


def gathered(items: list[Any]) -> list[Any]:
    """Every process's items, in the processes' order."""
    if not is_launched():
        return items
    from accelerate.utils import gather_object

    return gather_object(items)


@atexit.register
def _leave_the_group() -> None:
    """A process that exits with the group's threads still running aborts, and the launcher then kills the others."""
    distributed = sys.modules.get("torch.distributed")
    if distributed and distributed.is_available() and distributed.is_initialized():
        gc.collect()
        distributed.destroy_process_group()
