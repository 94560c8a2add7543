"""The language-modelling loss and its gradients, with no work spent on padding."""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from transformers import AttentionInterface

from biasdial.engine import probe
from biasdial.engine.loading import Network

log = logging.getLogger(__name__)

Sentence = Sequence[int]  # from the start token to the end token; all but the first are predicted

LOGITS_AT_ONCE = 2**25  # the logits are most of a step's memory, so the head runs in chunks
IGNORED = -100


def _sentence_attention(
    module: torch.nn.Module,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: None,
    *,
    sentence_grid: tuple[int, int, torch.Tensor],
    dropout: float = 0.0,
    scaling: float | None = None,
    **_: Any,
) -> tuple[torch.Tensor, None]:
    """Causal attention within each sentence, for sentences laid end to end in one row.

    Only here are they spread over a padded grid, which needs no mask and so suits the fused kernels.
    """
    count, longest, cells = sentence_grid

    def spread(states: torch.Tensor) -> torch.Tensor:  # [1, heads, tokens, size] -> [count, heads, longest, size]
        tokens = states[0].transpose(0, 1)
        grid = tokens.new_zeros(count * longest, *tokens.shape[1:]).index_copy_(0, cells, tokens)
        return grid.unflatten(0, (count, longest)).transpose(1, 2)

    attended = F.scaled_dot_product_attention(
        spread(query),
        spread(key),
        spread(value),
        dropout_p=dropout,
        is_causal=True,
        scale=scaling,
        enable_gqa=key.shape[1] != query.shape[1],
    )
    return attended.transpose(1, 2).flatten(0, 1).index_select(0, cells)[None], None


AttentionInterface.register("biasdial_sentences", _sentence_attention)


class PlainLoss:
    """A padded batch through the model's own forward pass. Right for every architecture."""

    name = "plain"

    def __init__(self, network: Network, dtype: torch.dtype = torch.float32) -> None:
        self.network, self.dtype = network, dtype

    def token_losses(self, sentences: Sequence[Sentence], weight: torch.Tensor | None = None) -> torch.Tensor:
        """Each predicted token's loss. With a weight, the gradients of weight × their sum are added too."""
        inputs = np.zeros((len(sentences), max(map(len, sentences)) - 1), dtype=np.int64)
        targets = np.full_like(inputs, IGNORED)
        for row, sentence in enumerate(sentences):
            inputs[row, : len(sentence) - 1] = sentence[:-1]
            targets[row, : len(sentence) - 1] = sentence[1:]
        real = targets != IGNORED  # by position, since the end token may double as the padding token
        with torch.set_grad_enabled(weight is not None):
            with self._autocast():
                logits = self.network(
                    input_ids=self._tensor(inputs), attention_mask=self._tensor(real).long(), use_cache=False
                ).logits
            kept = logits.flatten(0, 1).index_select(0, self._tensor(np.flatnonzero(real)))
            losses = F.cross_entropy(kept.float(), self._tensor(targets[real]), reduction="none")
            if weight is not None:
                (losses.sum() * weight).backward()
        return losses.detach()

    def _autocast(self) -> torch.autocast:
        mixed = self.dtype != torch.float32
        return torch.autocast(self.network.device.type, self.dtype if mixed else None, enabled=mixed)

    def _tensor(self, values: np.ndarray) -> torch.Tensor:
        device = self.network.device
        return torch.from_numpy(values).to(device, non_blocking=device.type == "cuda")


class PackedLoss(PlainLoss):
    """Sentences end to end through the model's body, then the head and the loss in chunks."""

    name = "packed"

    def token_losses(self, sentences: Sequence[Sentence], weight: torch.Tensor | None = None) -> torch.Tensor:
        lengths = [len(sentence) - 1 for sentence in sentences]
        positions = np.concatenate([np.arange(length) for length in lengths])
        cells = positions + np.repeat(np.arange(len(lengths)) * max(lengths), lengths)
        inputs = np.concatenate([sentence[:-1] for sentence in sentences], dtype=np.int64)
        targets = np.concatenate([sentence[1:] for sentence in sentences], dtype=np.int64)

        config = self.network.config
        usual_attention, config._attn_implementation = config._attn_implementation, "biasdial_sentences"
        try:
            with torch.set_grad_enabled(weight is not None), self._autocast():
                hidden = self.network.base_model(
                    input_ids=self._tensor(inputs)[None],
                    position_ids=self._tensor(positions)[None],
                    sentence_grid=(len(lengths), max(lengths), self._tensor(cells)),
                    use_cache=False,
                ).last_hidden_state[0]
        finally:
            config._attn_implementation = usual_attention
        losses, hidden_gradient = self._head(hidden.detach(), self._tensor(targets), weight)
        if weight is not None:
            hidden.backward(hidden_gradient)
        return losses

    @torch.no_grad()
    def _head(
        self, hidden: torch.Tensor, targets: torch.Tensor, weight: torch.Tensor | None
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """The losses and the gradient at `hidden`. Autograd would keep every chunk's logits."""
        layer = self.network.get_output_embeddings()
        matrix = layer.weight.to(self.dtype)
        losses = torch.empty(len(hidden), device=hidden.device)
        gradient = torch.empty_like(hidden)
        step = max(1, LOGITS_AT_ONCE // len(matrix))
        for start in range(0, len(hidden), step):
            chunk = slice(start, start + step)
            states, wanted = hidden[chunk].to(self.dtype), targets[chunk, None]
            scores = (states @ matrix.T).float()
            torch.log_softmax(scores, -1, out=scores)
            losses[chunk] = -scores.gather(1, wanted)[:, 0]
            if weight is None:
                continue
            # The gradient at the logits is the softmax, less one at the target.
            scores.exp_().scatter_add_(1, wanted, scores.new_full(wanted.shape, -1.0)).mul_(weight)
            error = scores.to(self.dtype)
            gradient[chunk] = error @ matrix
            if layer.weight.grad is None:
                layer.weight.grad = (error.T @ states).float()
            elif self.dtype == torch.float32:
                layer.weight.grad.addmm_(error.T, states)
            else:
                layer.weight.grad.add_(error.T @ states)
        return losses, gradient


def choose_loss(network: Network, dtype: torch.dtype = torch.float32) -> PlainLoss:
    """The packed loss where it gives the network's own answers, and the plain one otherwise."""
    network.eval()
    config = network.config.get_text_config()
    # These two can look harmless on a probe and matter later in training.
    if getattr(network.get_output_embeddings(), "bias", None) is not None:
        reason: str | None = "its output layer has a bias"
    elif getattr(config, "final_logit_softcapping", None) or getattr(config, "attn_logit_softcapping", None):
        reason = "it caps its logits"
    else:
        reason = probe.obstacle(network, lambda sentences: -PackedLoss(network).token_losses(sentences))
    if reason:
        log.warning("Training this model on the plain path, which is slower, because %s.", reason)
    return PlainLoss(network, dtype) if reason else PackedLoss(network, dtype)
