"""Running a row of the prefix tree through a transformers model."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor

from biasdial.models.architectures import Network
from biasdial.models.packed.head import picked_logprobs
from biasdial.models.packed.layers import Attend, own_attention
from biasdial.models.packed.packing import Row

Block = tuple[slice, Tensor, Tensor]  # some queries, the only keys that they can see, and the mask
Earlier = Sequence[tuple[Tensor, Tensor]]  # each layer's keys and values, of tokens that come before a whole row


def tree_logprobs(network: Network, row: Row, tiled: bool, earlier: Earlier = ()) -> Tensor:
    """The log-probability of each of the row's picks."""
    inputs = tree_inputs(row, network.device)
    if earlier:
        inputs["position_ids"] += earlier[0][0].shape[2]
        inputs["attend"] = partial(_attend_after, iter(earlier), inputs["attend"])
    return _picked(network, inputs, row, tiled)


def read_once(network: Network, tokens: list[int], tiled: bool) -> Earlier:
    """What later rows need of a beginning that they all share, such as a system prompt."""
    if not tokens:
        return ()
    row = Row(tokens, list(range(len(tokens))), [len(tokens)] * len(tokens), [0], [0])
    inputs, earlier = tree_inputs(row, network.device), []

    def attend(kernel: Attend, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        earlier.append((key, value))
        return inputs["attend"](kernel, query, key, value)

    _picked(network, inputs | {"attend": attend}, row, tiled)
    return earlier


def _picked(network: Network, inputs: dict[str, Any], row: Row, tiled: bool) -> Tensor:
    nodes = torch.tensor(row.pick_nodes)
    with own_attention(network), _last_mlp_only_at(network, nodes.unique().to(network.device), len(row.tokens)):
        return picked_logprobs(network, inputs, nodes, torch.tensor(row.pick_tokens), tiled)


def _attend_after(layers: Iterator[tuple[Tensor, Tensor]], attend: Attend, kernel: Attend, *states: Tensor) -> Tensor:
    """Every query sees all the earlier tokens too."""
    keys, values = next(layers)

    def widened(query: Tensor, key: Tensor, value: Tensor, attn_mask: Tensor) -> Tensor:
        mask = torch.nn.functional.pad(attn_mask, (keys.shape[2], 0))
        return kernel(query, torch.cat([keys, key], dim=2), torch.cat([values, value], dim=2), attn_mask=mask)

    return attend(widened, *states)


def tree_inputs(row: Row, device: torch.device) -> dict[str, Any]:
    """For a network under `own_attention`."""
    return {
        "input_ids": torch.tensor([row.tokens], device=device),
        "position_ids": torch.tensor([row.depths], device=device),
        "attend": partial(_attend_to_ancestors, list(_blocks(torch.tensor(row.ends), device))),
        "use_cache": False,
    }


def _attend_to_ancestors(blocks: list[Block], kernel: Attend, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    """Taken in blocks, attention costs the tree's depth and not the row's width."""
    by_node = [states[0].transpose(0, 1).contiguous() for states in (key, value)]  # [nodes, heads, size]
    parts = []
    for queries, seen, mask in blocks:
        keys, values = (states.index_select(0, seen).transpose(0, 1)[None] for states in by_node)
        parts.append(kernel(query[:, :, queries], keys, values, attn_mask=mask.to(query.dtype)).transpose(1, 2))
    return torch.cat(parts, dim=1)


def _blocks(ends: Tensor, device: torch.device) -> Iterator[Block]:
    size = 64 if device.type == "cpu" else 512  # a GPU prefers fewer, larger calls
    for start in range(0, len(ends), size):
        stop = min(start + size, len(ends))
        keys = (ends[:stop] > start).nonzero()[:, 0]
        queries = torch.arange(start, stop)[:, None]
        sees = (keys <= queries) & (queries < ends[keys])
        yield slice(start, stop), keys.to(device), torch.where(sees, 0.0, -torch.inf).to(device)


@contextmanager
def _last_mlp_only_at(network: Network, nodes: Tensor, width: int) -> Iterator[None]:
    """No attention follows the last feed-forward layer, so it is wasted on nodes that are not read."""
    layers = [module for name, module in network.named_modules() if name.endswith(".mlp")]
    if not layers or not type(layers[-1]).__name__.endswith("MLP"):
        yield
        return
    with (
        layers[-1].register_forward_pre_hook(lambda _, inputs: (inputs[0].index_select(1, nodes), *inputs[1:])),
        layers[-1].register_forward_hook(lambda _, __, y: y.new_zeros(1, width, y.shape[2]).index_copy_(1, nodes, y)),
    ):
        yield
