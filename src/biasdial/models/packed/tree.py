"""Running a row of the prefix tree through a transformers model."""

from collections.abc import Iterator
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


def tree_logprobs(network: Network, row: Row, tiled: bool) -> Tensor:
    """The log-probability of each of the row's picks."""
    device = network.device
    inputs, nodes = tree_inputs(row, device), torch.tensor(row.pick_nodes)
    with own_attention(network), _last_mlp_only_at(network, nodes.unique().to(device), len(row.tokens)):
        return picked_logprobs(network, inputs, nodes, torch.tensor(row.pick_tokens), tiled)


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
