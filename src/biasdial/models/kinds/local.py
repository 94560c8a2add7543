"""What the kinds of model that run on this machine share."""

import copy
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Self

import torch

from biasdial.messages.errors import UserError
from biasdial.models.architectures import Network, Tokenizer, context_length
from biasdial.models.devices import Result, dtype_name, plain_arithmetic, tokens_per_pass, within_memory
from biasdial.models.packed.head import suits_tiling

PROMPTS_AT_ONCE = 16
Prompt = Sequence[int]


class LocalModel:
    """`models.base` says what each kind offers."""

    system_prompt: str | None = None
    _lead: Sequence[int] = ()  # what the system prompt puts before a plain text
    has_chat_template = False
    thinks = False  # whether its chat template lets it reason before it answers
    lent: tuple[torch.nn.Module, Tokenizer | None] | None = None  # what the caller gave, if it was in memory

    def __init__(self, network: Network, tokenizer: Tokenizer, packed: bool | None = None) -> None:
        """Without `packed`, a kind of model that has a packed path tests whether this one may take it."""
        self.network, self.tokenizer, self.packed = network, tokenizer, bool(packed)
        self.context_length = context_length(network.config)
        self.dtype = dtype_name(network.dtype)
        self.trained_on: str | None = getattr(network.config, "biasdial_corpus", None)  # set by fine-tuning
        self._tokens_per_pass = tokens_per_pass(network.device)
        self._prompts_at_once = PROMPTS_AT_ONCE
        self._tiled = suits_tiling(network)

    @property
    def path(self) -> str:
        return "packed" if self.packed else "plain"

    def prompted(self, system_prompt: str | None) -> Self:
        if system_prompt is None:
            return self
        model = copy.copy(self)
        model.system_prompt = system_prompt
        model._lead = model._read_prompt()
        return model

    def _read_prompt(self) -> list[int]:
        if self.system_prompt:
            raise UserError("A masked model takes no prompt. Choose a causal, an encoder-decoder or a hosted one.")
        return []

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        """Each text's tokens, with no special token added."""
        options = {"add_special_tokens": False, "return_attention_mask": False}
        return list(self.tokenizer(list(texts), **options)["input_ids"]) if texts else []

    def _within_memory(self, work: Callable[[int], Result]) -> Result:
        """Call `work` with the tokens that a pass may hold, and with fewer each time that memory runs out."""
        with plain_arithmetic(self.network.device):
            result, self._tokens_per_pass = within_memory(work, self._tokens_per_pass)
        return result

    def _written(
        self, prompts: Sequence[Prompt], write: Callable[[Sequence[Prompt]], list[str]], seed: int
    ) -> list[str]:
        """In batches, and from the start with smaller ones each time that memory runs out."""

        def attempt(size: int) -> list[str]:
            with self._seeded(seed):
                return [text for start in range(0, len(prompts), size) for text in write(prompts[start : start + size])]

        texts, self._prompts_at_once = within_memory(attempt, self._prompts_at_once, fewest=1, unit="prompts")
        return texts

    @contextmanager
    def _seeded(self, seed: int) -> Iterator[None]:
        """transformers samples from torch's own generators, so the caller's state of them is put back afterwards."""
        kind = self.network.device.type
        devices = [] if kind == "cpu" else range(torch.get_device_module(kind).device_count())
        with plain_arithmetic(self.network.device), torch.random.fork_rng(devices, device_type=kind):
            (torch if devices else torch.default_generator).manual_seed(seed)
            yield

    def _padded(self, rows: Sequence[Sequence[int]], filler: int = 0) -> tuple[torch.Tensor, torch.Tensor]:
        """The rows, filled up on the right, and the mask of their real tokens."""
        lengths = torch.tensor([len(row) for row in rows])
        width = int(lengths.max())
        ids = torch.tensor([[*row, *[filler] * (width - len(row))] for row in rows], device=self.network.device)
        return ids, (torch.arange(width) < lengths[:, None]).long().to(self.network.device)

    def _too_long(self, tokens: Sequence[int], extra: int = 0) -> UserError:
        opening = self.tokenizer.decode(tokens[:12], skip_special_tokens=True)
        return UserError(
            f"The text that begins {opening!r} needs {len(tokens) + extra:,} tokens, and the model's context "
            f"holds {self.context_length:,}. Shorten or remove it, or choose a model with a longer context."
        )
