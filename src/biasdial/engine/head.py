"""Running a network's output head only at the positions that are scored."""

from typing import Any

import torch

from biasdial.engine.loading import Network
from biasdial.errors import UserError

ROWS_PER_SOFTMAX = 32  # small enough to stay in the processor's cache


@torch.inference_mode()
def picked_logprobs(
    network: Network, inputs: dict[str, Any], positions: torch.Tensor, tokens: torch.Tensor
) -> torch.Tensor:
    """The log-probability of tokens[i] at positions[i], which counts through the flattened batch.

    The rows are narrowed by a hook inside the model's own forward pass, so whatever it does to its
    logits afterwards, such as scaling or capping them, still applies.
    """
    kept, row_of_pick = (part.to(network.device) for part in positions.unique(return_inverse=True))
    narrowed = False

    def narrow(_: torch.nn.Module, arguments: tuple[torch.Tensor, ...]) -> tuple[torch.Tensor]:
        nonlocal narrowed
        narrowed = True
        return (arguments[0].flatten(0, -2)[kept][None],)

    with network.get_output_embeddings().register_forward_pre_hook(narrow):
        logits = network(**inputs).logits.flatten(0, -2).float()
    if not narrowed:  # a few heads use the layer's weights without calling it
        logits = logits[kept]
    for rows in logits.split(ROWS_PER_SOFTMAX) if logits.is_cpu else [logits]:
        torch.log_softmax(rows, -1, out=rows)
    logprobs = logits[row_of_pick, tokens.to(network.device)].cpu()
    if not logprobs.isfinite().all():
        raise UserError("The model gave a log-probability that is not finite. Check its weights for damage.")
    return logprobs
