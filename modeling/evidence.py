"""Alignment evidence: what each token finds of itself on the other side."""

import torch
from torch import Tensor
from torch.nn.functional import normalize, pad

from ..inputs.ragged import PADDING, Side
from .packed import MASKED

# What `token_evidence` and then `order_evidence` give for each token.
TOKEN_EVIDENCE = ("best cosine", "recurs", "two recur", "three recur", "recur apart", "next follows", "next precedes")
OPENING_EVIDENCE = ("cosine", "best cosine, lower", "recurs, lower", "best cosine, higher", "recurs, higher")
SHARPNESS = 20.0


def token_cosines(first: Side, second: Side) -> Tensor:
    """(pairs, first's tokens, second's tokens), far below -1 where either token is padding."""
    cosines = normalize(first.states, dim=-1) @ normalize(second.states, dim=-1).mT
    return cosines.masked_fill((first.ids == PADDING)[:, :, None] | (second.ids == PADDING)[:, None, :], MASKED)


def alignment(cosines: Tensor) -> Tensor:
    """Each token's attention over the other side; all zero for padding, and where the other side is empty."""
    return (SHARPNESS * cosines).softmax(-1) * (cosines > MASKED / 2)


def order_evidence(aligned: Tensor) -> Tensor:
    """Two numbers for each token: the chances that the next token aligns right after it, and anywhere before it."""
    following = pad(aligned, (0, 0, 0, 1))[:, 1:]
    right_after, before = pad(following, (0, 1))[:, :, 1:], following.cumsum(-1) - following
    return torch.stack([(aligned * right_after).sum(-1), (aligned * before).sum(-1)], dim=-1)


def _step_on(runs: Tensor) -> Tensor:
    return pad(runs, (0, 1, 0, 1))[:, 1:, 1:]


def token_evidence(first: Tensor, second: Tensor, cosines: Tensor, unknown_id: int | None) -> tuple[Tensor, Tensor]:
    """Five numbers for each token of each side, given their ids.

    They are its best cosine on the other side; whether it recurs there; whether the runs of two and of three tokens
    that it starts recur; and whether it and the next token both recur, but not together.
    """
    countable = (first != PADDING) & (first != (PADDING if unknown_id is None else unknown_id))
    ones = ((first[:, :, None] == second[:, None, :]) & countable[:, :, None]).to(cosines.dtype)
    twos = ones * _step_on(ones)
    threes = ones * _step_on(twos)

    def along(other: int) -> Tensor:
        one, two, three = ones.amax(other), twos.amax(other), threes.amax(other)
        apart = one * pad(one, (0, 1))[:, 1:] - two
        return torch.stack([cosines.amax(other).clamp(min=-1), one, two, three, apart], dim=-1)

    return along(2), along(1)


def weighted_mean(values: Tensor, weights: Tensor) -> Tensor:
    """The mean over dimension 1; zero where all weights are."""
    return (values * weights[..., None]).sum(1) / weights.sum(1, keepdim=True).clamp(min=1e-6)


def likeness_of_unshared(evidence: Tensor, rarity: Tensor) -> Tensor:
    """The mean best cosine of the tokens that don't recur on the other side, (pairs, 1). It is 1 if all do."""
    return 1 - weighted_mean(1 - evidence[..., :1], rarity**2 * (1 - evidence[..., 1]))


def present_windows(side: Side) -> Tensor:
    return (side.windows.abs().amax(-1) > 0).to(side.windows.dtype)


def pooled(side: Side) -> Tensor:
    return weighted_mean(side.windows, present_windows(side))


def text_cosine(first: Side, second: Side) -> Tensor:
    """The cosine of the pooled vectors, (pairs, 1).

    Pooling a long text drowns one matching passage, so this is averaged with how well the better-covered text's
    windows match the other's. For texts of one window the two are the same number.
    """
    whole = (normalize(pooled(first), dim=-1) * normalize(pooled(second), dim=-1)).sum(-1, keepdim=True)
    left, right = present_windows(first), present_windows(second)
    cosines = normalize(first.windows, dim=-1) @ normalize(second.windows, dim=-1).mT
    cosines = cosines.masked_fill(left[:, :, None] * right[:, None, :] == 0, -1)
    covered = torch.maximum(
        weighted_mean(cosines.amax(2)[..., None], left), weighted_mean(cosines.amax(1)[..., None], right)
    )
    return ((whole + covered) / 2).clamp(-1, 1)


def _similarities(first: Side, second: Side, cosines: Tensor, rarities: tuple[Tensor, Tensor], tokens: int) -> Tensor:
    """How well the first `tokens` of each side are found among those of the other, (pairs, 4)."""
    cosines, weights = cosines[:, :tokens, :tokens], [rarity[:, :tokens] ** 2 for rarity in rarities]
    equal = (first.ids[:, :tokens, None] == second.ids[:, None, :tokens]).to(cosines.dtype)
    means = [
        weighted_mean(torch.stack([cosines.amax(other).clamp(min=-1), equal.amax(other)], dim=-1), own)
        for other, own in zip((2, 1), weights, strict=True)
    ]
    return torch.cat([torch.minimum(*means), torch.maximum(*means)], dim=-1)


def opening_evidence(
    first: Side, second: Side, cosines: Tensor, rarities: tuple[Tensor, Tensor], window: int, limit: int
) -> Tensor:
    """How much more alike the texts' openings are than the whole texts. For texts of one window, all is zero.

    An article's start tells its topic, and among thousands of later tokens almost any word finds a partner.
    """
    openings = [side._replace(windows=side.windows[:, :1]) for side in (first, second)]
    tokens = [_similarities(first, second, cosines, rarities, count) for count in (window, limit)]
    return torch.cat([text_cosine(*openings) - text_cosine(first, second), tokens[0] - tokens[1]], dim=-1)
