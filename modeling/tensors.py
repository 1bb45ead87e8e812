"""torch's forms of the operations in `arrays`."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from ..arrays import join, placed_like, pool_rows, take_rows
from ..inputs.ragged import Side


@placed_like.register(Tensor)
def beside(model: Tensor, values: np.ndarray) -> Tensor:
    return torch.as_tensor(values, device=model.device)


@take_rows.register(Tensor)
def _take_rows(array: Tensor, rows: np.ndarray) -> Tensor:
    return array.index_select(0, beside(array, rows.ravel())).view(*rows.shape, *array.shape[1:]).float()


@pool_rows.register(Tensor)
def _pool_rows(array: Tensor, rows: np.ndarray, starts: np.ndarray, weights: np.ndarray | None) -> Tensor:
    bags = beside(array, rows), array.float(), beside(array, starts)
    if weights is None:
        return embedding_bag(*bags, mode="max")
    return embedding_bag(*bags, mode="sum", per_sample_weights=beside(array, weights))


@join.register(Tensor)
def _join(first: Tensor, *others: Tensor, axis: int = 0) -> Tensor:
    return torch.cat([first, *others], axis)


def batch_on(device: torch.device, first: Side, second: Side, details: np.ndarray) -> tuple[Side, Side, Tensor]:
    """A head's inputs, from NumPy's arrays."""
    one, two = (Side(*(torch.as_tensor(array, device=device) for array in side)) for side in (first, second))
    return one, two, torch.as_tensor(details, device=device)
