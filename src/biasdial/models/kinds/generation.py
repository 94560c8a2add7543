"""Generating by the caller's settings alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from transformers import GenerationConfig

from biasdial.models.architectures import Network, Tokenizer
from biasdial.models.base import cut_at
from biasdial.models.kinds import chat
from biasdial.models.packed.head import careful


@dataclass(frozen=True)
class Writer:
    network: Network
    tokenizer: Tokenizer
    padding: int
    temperature: float
    stop: Sequence[str]

    def write(self, inputs: dict[str, Any], given: int, max_new_tokens: int) -> list[str]:
        """The text that follows the first `given` tokens of each output."""
        own = self.network.generation_config
        sampling = {"do_sample": True, "temperature": self.temperature, "top_k": 0} if self.temperature else {}
        tokens = {name: getattr(own, name) for name in ("bos_token_id", "eos_token_id", "decoder_start_token_id")}

        def has_stopped(output: torch.Tensor, *_: Any, **__: Any) -> torch.Tensor:
            texts = self._texts(output, given)
            return torch.tensor([any(word in text for word in self.stop) for text in texts], device=output.device)

        # Passed as an argument, the settings would be filled up from the model's own.
        self.network.generation_config = GenerationConfig(pad_token_id=self.padding, **tokens, **sampling)
        try:
            criteria = [has_stopped] if self.stop else None
            with careful(self.network):
                output = self.network.generate(**inputs, max_new_tokens=max_new_tokens, stopping_criteria=criteria)
        finally:
            self.network.generation_config = own
        texts = self._texts(output, given)
        return [cut_at(self.stop, text) for text in texts]

    def _texts(self, output: torch.Tensor, given: int) -> list[str]:
        """Special tokens are dropped, but not the tags that tell reasoning from an answer."""
        special = {token for token, added in self.tokenizer.added_tokens_decoder.items() if added.special}
        hidden = {token for token in special if not chat.is_in_a_mark(str(self.tokenizer.decode([token])))}

        def text(tokens: list[int]) -> str:
            return str(self.tokenizer.decode([token for token in tokens if token not in hidden]))

        # Decoded alone, a continuation loses its leading space under some tokenisers.
        return [text(row)[len(text(row[:given])) :] for row in output.tolist()]
