"""Running a network's output head in float32, and only at the positions that are scored.

GPT-2's logits lie near -88, where bfloat16 has a step of a half.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
import torch.nn.functional as F
from torch.overrides import TorchFunctionMode
from torch.utils.checkpoint import checkpoint

from biasdial.messages.errors import UserError
from biasdial.models.architectures import Network
from biasdial.models.packed.layers import guarded_attention
from biasdial.models.packed.products import Linear, linear

WORDS_PER_TILE = 512  # few enough for their logits to stay in the processor's cache
WIDENED_AT_ONCE = 2**25  # of a head's weights; a float32 copy of them all can take gigabytes


def head_slices(weight: torch.Tensor) -> list[slice]:
    """The rows that are taken to float32 together."""
    step = len(weight) if weight.dtype == torch.float32 else max(1, WIDENED_AT_ONCE // weight.shape[1])
    return [slice(start, start + step) for start in range(0, len(weight), step)]


def float32_linear(input: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None = None) -> torch.Tensor:
    """As `torch.nn.functional.linear`, in float32 whatever it is given, and under autocast too."""
    states, bias = input.float(), None if bias is None else bias.float()
    if not states.numel():
        return states.new_empty(*states.shape[:-1], len(weight))

    def product(rows: slice) -> torch.Tensor:
        return linear(states, weight[rows].float(), None if bias is None else bias[rows])

    with torch.autocast(states.device.type, enabled=False):
        if weight.dtype == torch.float32:
            return linear(states, weight, bias)
        # The backward pass widens each slice again, where autograd would keep them all.
        slices = head_slices(weight)
        return torch.cat(
            [checkpoint(product, rows, use_reentrant=False, preserve_rng_state=False) for rows in slices], -1
        )


class _Float32Products(TorchFunctionMode):
    """It reaches inside a head that is adapted, or has a forward pass of its own."""

    def __torch_function__(self, function: Callable[..., Any], _: Any, args: Any = (), kwargs: Any = None) -> Any:
        return (float32_linear if function is F.linear else function)(*args, **kwargs or {})


@contextmanager
def careful(network: Network) -> Iterator[None]:
    """Call a network only within this: its head computes in float32, and its attention is guarded."""
    layer, in_head, widths = network.get_output_embeddings(), ExitStack(), []

    def enter(*_: Any) -> None:
        if not _stops_short(network):
            in_head.enter_context(_Float32Products())

    def leave(_: Any, __: Any, output: torch.Tensor) -> None:
        in_head.close()
        widths.append(output.shape[-1])

    def check(_: Any, __: Any, output: Any) -> None:
        logits = output.logits
        is_narrow = logits.dtype != torch.float32 or torch.is_autocast_enabled(logits.device.type)
        if is_narrow and max(widths, default=0) < logits.shape[-1]:
            raise UserError(
                f"{network.config.model_type} computes its logits outside its output layer, where 16 bits would round "
                "them too coarsely. Set its dtype to float32, and training.precision too if it is trained."
            )

    with (
        in_head,
        layer.register_forward_pre_hook(enter),
        layer.register_forward_hook(leave),
        network.register_forward_hook(check),
        guarded_attention(),
    ):
        yield


def _stops_short(network: Network) -> bool:
    """Whether what transformers calls the output layer gives hidden states, as in DeBERTa's newer head."""
    config, width = network.config.get_text_config(), getattr(network.get_output_embeddings(), "out_features", 0)
    return bool(width == getattr(config, "hidden_size", None) != config.vocab_size)


def suits_tiling(network: Network) -> bool:
    layer = network.get_output_embeddings()
    is_plain = type(layer) in (torch.nn.Linear, Linear) and not (layer._forward_hooks or network._forward_hooks)
    return network.device.type == "cpu" and is_plain and leaves_logits_alone(network)


@torch.no_grad()
def leaves_logits_alone(network: Network) -> bool:
    """Whether the network returns its output layer's logits neither scaled nor capped."""
    if _stops_short(network):
        return False
    layer, ids = network.get_output_embeddings(), torch.ones(1, 2, dtype=torch.long, device=network.device)
    planted = torch.linspace(-1000, 1000, layer.out_features, device=network.device).expand(1, 2, -1)
    names = ["input_ids", *["decoder_input_ids"] * bool(getattr(network.config, "is_encoder_decoder", False))]
    with layer.register_forward_hook(lambda *_: planted.clone()), guarded_attention():
        logits = network(**dict.fromkeys(names, ids)).logits
    return torch.equal(logits, planted)


def logits_at(network: Network, inputs: dict[str, Any], positions: torch.Tensor) -> torch.Tensor:
    """The logits at `positions`, which count through the flattened batch.

    The rows are narrowed by a hook inside the model's own forward pass, so whatever it does to its logits
    afterwards still applies.
    """
    narrowed = []

    def narrow(_: torch.nn.Module, arguments: tuple[torch.Tensor, ...]) -> tuple[torch.Tensor]:
        narrowed.append(True)
        return (arguments[0].flatten(0, -2).index_select(0, positions)[None],)

    with network.get_output_embeddings().register_forward_pre_hook(narrow), careful(network):
        logits = network(**inputs).logits.flatten(0, -2)
    # A few heads use the layer's weights without calling it.
    return (logits if narrowed else logits.index_select(0, positions)).float()


@torch.inference_mode()
def picked_logprobs(
    network: Network, inputs: dict[str, Any], positions: torch.Tensor, tokens: torch.Tensor, tiled: bool
) -> torch.Tensor:
    """The log-probability of tokens[i] at positions[i], which counts through the flattened batch."""
    kept, row_of_pick = (part.to(network.device) for part in positions.unique(return_inverse=True))
    if tiled:
        layer, states = network.get_output_embeddings(), []
        with layer.register_forward_pre_hook(lambda _, arguments: states.append(arguments[0].flatten(0, -2)[kept])):
            logits_at(network, inputs, kept[:0])
        logprobs = tiled_logprobs(layer, states[0].float(), row_of_pick, tokens)
    else:
        logits = logits_at(network, inputs, kept)
        logprobs = torch.log_softmax(logits, -1, out=logits)[row_of_pick, tokens.to(network.device)].cpu()
    if not logprobs.isfinite().all():
        raise UserError(
            "The model gave a log-probability that is not finite. Check its weights for damage, "
            "and if its dtype is float16, which overflows easily, choose another."
        )
    return logprobs


def tiled_logprobs(
    layer: torch.nn.Linear, states: torch.Tensor, rows: torch.Tensor, tokens: torch.Tensor
) -> torch.Tensor:
    """The log-probability of tokens[i] after states[rows[i]], from a slice of the vocabulary at a time."""
    starts = range(0, layer.out_features, WORDS_PER_TILE)
    picks_by_tile = tokens.argsort().split((tokens // WORDS_PER_TILE).bincount(minlength=len(starts)).tolist())
    picked = torch.empty(len(tokens))
    totals = []
    for start, picks in zip(starts, picks_by_tile, strict=True):
        tile = slice(start, start + WORDS_PER_TILE)
        logits = linear(states, layer.weight[tile].float(), None if layer.bias is None else layer.bias[tile].float())
        picked[picks] = logits[rows[picks], tokens[picks] - start]
        totals.append(logits.logsumexp(1))
    return (picked - torch.stack(totals).double().logsumexp(0)[rows]).float()
