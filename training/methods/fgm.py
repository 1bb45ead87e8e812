"""FGM (Miyato and others, 2017): a second pass with the word embeddings moved along their gradient."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from pydantic import Field

from .method import Method

if TYPE_CHECKING:
    from torch import Tensor, nn

    from ...modeling import PairModel


def adversarial_step(embeddings: nn.Module, epsilon: float, step: Callable[[], Tensor]) -> Tensor:
    """Run `step`, a forward and backward pass, as it is and then with the embedding table moved by `epsilon`.

    The move is added to the looked-up vectors, so it needs no copy of the table and works if that is frozen.
    """
    import torch

    ids: list[Tensor] = []
    gradients: list[Tensor] = []

    def record(_: nn.Module, inputs: tuple[Tensor], vectors: Tensor) -> None:
        def keep(gradient: Tensor) -> None:
            ids.append(inputs[0].flatten())
            gradients.append(gradient.flatten(0, -2).float())

        vectors.requires_grad_().register_hook(keep)

    with embeddings.register_forward_hook(record):
        loss = step()
    words, places = torch.cat(ids).unique(return_inverse=True)
    direction = gradients[0].new_zeros(len(words), gradients[0].shape[1]).index_add_(0, places, torch.cat(gradients))
    move = (epsilon * direction / direction.norm()).nan_to_num(0, 0, 0)

    def perturb(_: nn.Module, inputs: tuple[Tensor], vectors: Tensor) -> Tensor:
        return vectors + move[torch.searchsorted(words, inputs[0].contiguous())].to(vectors.dtype)

    with embeddings.register_forward_hook(perturb):
        step()
    return loss


class Fgm(Method):
    fgm: float = Field(default=0.0, ge=0, description="The norm of an adversarial step on the word embeddings.")

    def around_step(self, model: PairModel, step: Callable[[], Any]) -> Any:
        return adversarial_step(model.get_input_embeddings(), self.fgm, step) if self.fgm else step()
