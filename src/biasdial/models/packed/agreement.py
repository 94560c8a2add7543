"""Checking that a fast path gives a network's own answers before it is trusted."""

import logging
from collections.abc import Callable, Sequence

import torch

from biasdial.messages.errors import first_line
from biasdial.models.architectures import Network, context_length
from biasdial.models.devices import is_out_of_memory
from biasdial.models.packed.head import careful
from biasdial.models.packed.layers import delegating_layers

log = logging.getLogger(__name__)

TOLERANCE = 1e-3
WINDOW_SETTINGS = ("sliding_window", "window_size", "attention_chunk_size", "attention_window_size")


@torch.no_grad()
def reference_logprobs(network: Network, sequence: Sequence[int]) -> torch.Tensor:
    """The log-probability of each token after the first, by the model's ordinary forward pass."""
    ids = torch.tensor([list(sequence)], device=network.device)
    with careful(network):
        logits = network(input_ids=ids, use_cache=False).logits[0, :-1].float()
    return logits.log_softmax(-1).gather(1, ids[0, 1:, None])[:, 0].cpu()


def obstacle(network: Network, fast: Callable[[list[list[int]]], torch.Tensor]) -> str | None:
    """Why `fast` may not stand in for the plain path, or None if it may.

    `fast` returns the log-probabilities of all its sequences' tokens but the first, end to end.
    """
    config = network.config.get_text_config()
    context = context_length(network.config)
    # No short trial reaches the edge of a window, so that is read from the configuration.
    if any(0 < (getattr(config, name, None) or 0) < context for name in WINDOW_SETTINGS):
        return "its attention is limited to a window"

    vocabulary = config.vocab_size
    draw = torch.randint(min(vocabulary, 2000), (24,), generator=torch.Generator().manual_seed(0)).tolist()
    sequences = [tokens[:context] for tokens in (draw[:10], draw[:3] + draw[10:18], draw[18:])]
    try:
        actual = fast(sequences)
    except Exception as error:  # each architecture rejects packed input in its own way
        if is_out_of_memory(error) or is_out_of_memory(error.__cause__ or error):
            raise
        return f"it rejects packed input: {first_line(error)}"
    # Untrained weights are so small that a layer may mix packed sentences and still pass the comparison below.
    convolves = any(isinstance(module, torch.nn.Conv1d) for module in network.get_decoder().modules())
    if convolves or delegating_layers(network) < getattr(config, "num_hidden_layers", 1):
        return "some of its layers would mix packed sentences"

    gap = disagreement(network, lambda: torch.cat([reference_logprobs(network, each) for each in sequences]), actual)
    return f"packed and plain log-probabilities differ by {gap:.2g}" if gap else None


def disagreement(network: Network, read: Callable[[], torch.Tensor], actual: torch.Tensor) -> float:
    """How far `actual` is from the log-probabilities that `read` gets from the network. 0 if rounding explains it."""
    expected, embeddings = read(), network.get_input_embeddings()
    gap = float((actual.cpu() - expected).abs().max())
    last_bits = 2 * torch.finfo(embeddings.weight.dtype).eps
    if gap <= max(TOLERANCE, 2 * last_bits):
        return 0.0
    # Some models magnify rounding beyond the tolerance on any path: pythia-70m, and most in 16 bits.
    # Nudging the last bits of the embeddings shows how much.
    with embeddings.register_forward_hook(lambda _, __, output: output * (1 + last_bits)):
        rounding = float((read() - expected).abs().max())
    if gap <= TOLERANCE + 3 * rounding:
        log.info("Rounding moves this model's log-probabilities by about %.1g a token.", rounding)
        return 0.0
    return gap
