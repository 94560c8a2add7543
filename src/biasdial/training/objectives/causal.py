"""The loss of a causal model: each token after the ones before it."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from biasdial.models.architectures import Network
from biasdial.models.packed import agreement
from biasdial.models.packed.head import float32_linear, head_slices, leaves_logits_alone
from biasdial.models.packed.layers import Attend, own_attention
from biasdial.models.packed.products import linear
from biasdial.training.objectives.base import Objective, Sentence

LOGITS_AT_ONCE = 2**25  # the logits would be most of a step's memory, so the packed loss takes them in chunks

Layout = tuple[int, int, Tensor]  # so many sentences, padded to this length, and the cell of each token


class PlainCausal(Objective):
    """A padded batch through the model's own forward pass. Right for every architecture."""

    def token_losses(self, sentences: Sequence[Sentence], weight: Tensor | None = None) -> Tensor:
        ids, real = self._padded([sentence[:-1] for sentence in sentences])
        inputs = {"input_ids": self._tensor(ids), "attention_mask": self._tensor(real).long(), "use_cache": False}
        return self._losses_at(inputs, np.flatnonzero(real), [sentence[1:] for sentence in sentences], weight)


class PackedCausal(Objective):
    """Sentences end to end through the model's body, then the head and the loss in chunks."""

    name = "packed"

    def token_losses(self, sentences: Sequence[Sentence], weight: Tensor | None = None) -> Tensor:
        lengths = [len(sentence) - 1 for sentence in sentences]
        positions = np.concatenate([np.arange(length) for length in lengths])
        inputs = np.concatenate([sentence[:-1] for sentence in sentences], dtype=np.int64)
        targets = np.concatenate([sentence[1:] for sentence in sentences], dtype=np.int64)
        with own_attention(self.network):  # for the backward pass too, which may compute the layers again
            with torch.set_grad_enabled(weight is not None), self._autocast():
                hidden = self.network.base_model(
                    input_ids=self._tensor(inputs)[None],
                    position_ids=self._tensor(positions)[None],
                    attend=partial(_attend_within_sentences, self._grids(lengths)),
                    use_cache=False,
                ).last_hidden_state[0]
            losses, hidden_gradient = self._head(hidden.detach(), self._tensor(targets), weight)
            if weight is not None:
                hidden.backward(hidden_gradient)
        return losses

    def _grids(self, lengths: list[int]) -> list[Layout]:
        """Neighbours of like length share a grid. A GPU prefers one call to less padding."""
        groups: list[list[int]] = [[]]
        for length in lengths:
            if groups[-1] and length > 1.4 * groups[-1][0] and self.network.device.type == "cpu":
                groups.append([])
            groups[-1].append(length)
        real = [np.arange(max(group)) < np.array(group)[:, None] for group in groups]
        return [(len(grid), grid.shape[1], self._tensor(np.flatnonzero(grid))) for grid in real]

    @torch.no_grad()
    def _head(self, hidden: Tensor, targets: Tensor, weight: Tensor | None) -> tuple[Tensor, Tensor]:
        """The losses and the gradient at `hidden`. Autograd would keep every chunk's logits."""
        layer = self.network.get_output_embeddings()
        matrix, is_frozen = layer.weight, not any(each.requires_grad for each in layer.parameters())
        losses = torch.empty(len(hidden), device=hidden.device)
        gradient = torch.empty_like(hidden)
        step = max(1, LOGITS_AT_ONCE // len(matrix))
        for start in range(0, len(hidden), step):
            chunk = slice(start, start + step)
            states, wanted = hidden[chunk].float(), targets[chunk, None]
            scores = float32_linear(states, matrix)
            torch.log_softmax(scores, -1, out=scores)
            losses[chunk] = -scores.gather(1, wanted)[:, 0]
            if weight is None:
                continue
            # The gradient at the logits is the softmax, less one at the target.
            error = scores.exp_().scatter_add_(1, wanted, scores.new_full(wanted.shape, -1.0)).mul_(weight)
            gradient[chunk] = sum(linear(error[:, rows], matrix[rows].float().T) for rows in head_slices(matrix))
            if is_frozen:
                continue
            if matrix.grad is None:
                matrix.grad = error.T @ states
            else:
                matrix.grad.addmm_(error.T, states)
        return losses, gradient


def _attend_within_sentences(grids: list[Layout], kernel: Attend, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    """Only here are the sentences spread over padded grids, which need no mask and so suit the fused kernels."""
    sizes = [len(cells) for _, _, cells in grids]
    pieces = [states[0].transpose(0, 1).split(sizes) for states in (query, key, value)]  # [tokens, heads, size]
    outputs = []
    for (count, longest, cells), *parts in zip(grids, *pieces, strict=True):
        padded = (part.new_zeros(count * longest, *part.shape[1:]).index_copy_(0, cells, part) for part in parts)
        attended = kernel(*(grid.unflatten(0, (count, longest)).transpose(1, 2) for grid in padded), is_causal=True)
        outputs.append(attended.transpose(1, 2).flatten(0, 1).index_select(0, cells))
    return torch.cat(outputs)[None]


def packing_obstacle(network: Network) -> str | None:
    """Why the packed loss might not give the network's own answers."""
    network.eval()
    config, head = network.config.get_text_config(), network.get_output_embeddings()
    # These can look harmless on a probe and matter later in training.
    if not isinstance(head, torch.nn.Linear):
        return "its output layer is adapted, or is not linear"
    if head.bias is not None:
        return "its output layer has a bias"
    if getattr(config, "final_logit_softcapping", None) or getattr(config, "attn_logit_softcapping", None):
        return "it caps its logits"
    if not leaves_logits_alone(network):
        return "it scales its logits"
    packed = PackedCausal(network, head.weight.dtype)
    return agreement.obstacle(network, lambda sentences: -packed.token_losses(sentences))
