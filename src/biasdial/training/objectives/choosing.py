"""Which loss a network trains by."""

import logging

import torch

from biasdial.models.architectures import Network, Tokenizer, kind_of
from biasdial.models.kinds.encoder_decoder import Framing
from biasdial.training.objectives.base import Objective
from biasdial.training.objectives.causal import PackedCausal, PlainCausal, packing_obstacle
from biasdial.training.objectives.encoder_decoder import Continuation
from biasdial.training.objectives.masked import Masked

log = logging.getLogger(__name__)


def choose_objective(network: Network, tokenizer: Tokenizer, dtype: torch.dtype, may_pack: bool = True) -> Objective:
    kind = kind_of(network.config)
    if kind == "masked":
        return Masked(network, tokenizer.mask_token_id, dtype)
    if kind == "encoder-decoder":
        return Continuation(network, Framing.of(network, tokenizer), dtype)
    if not may_pack:
        return PlainCausal(network, dtype)
    if reason := packing_obstacle(network):
        log.warning("Training this model on the plain path, which is slower, because %s.", reason)
    return PlainCausal(network, dtype) if reason else PackedCausal(network, dtype)
