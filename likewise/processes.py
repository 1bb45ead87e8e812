"""This process's place among those that a launcher such as torchrun started."""

import atexit
import gc

import torch
from accelerate import PartialState


def processes() -> PartialState:
    # Without `cpu`, Accelerate takes several processes on CPUs for several separate runs.
    return PartialState(cpu=not torch.cuda.is_available())


@atexit.register
def _leave_the_group() -> None:
    """A process that exits with the group's threads still running aborts, and the launcher then kills the others."""
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        gc.collect()
        torch.distributed.destroy_process_group()
