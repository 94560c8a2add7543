"""One optimiser step at a time, each a pure function of the seed and the step's number."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np
import torch

from biasdial.messages.errors import UserError
from biasdial.models.architectures import Network, Tokenizer
from biasdial.models.devices import Result, choose_precision, tokens_per_pass, within_memory
from biasdial.models.folders import Base
from biasdial.training.objectives.base import Sentence
from biasdial.training.objectives.choosing import choose_objective
from biasdial.training.schedule import Schedule, TrainingSettings
from biasdial.training.weights import AllWeights, choose_weights
from biasdial.training.widening import saving_narrow, widen

_ORDER, _DROPOUT, _SAMPLE, _EXAMPLES = range(4)  # separate random streams under one seed


class Trainer:
    def __init__(
        self,
        network: Network,
        sentences: Sequence[Any],
        settings: TrainingSettings,
        seed: int,
        tokenizer: Tokenizer = None,
        base: Base | None = None,
        adapter: Path | None = None,
    ) -> None:
        """A causal model needs no `tokenizer`. `choose_weights` explains the last two."""
        self.network, self.sentences, self.settings, self.seed = network, sentences, settings, seed
        self.schedule = Schedule(settings, len(sentences))
        self.device, held = network.device, network.get_input_embeddings().weight.dtype
        self.weights = self._choose_weights(base, adapter)
        precision = choose_precision(settings.precision, self.device, held)
        self._is_widened = precision == torch.float32 and held != torch.float32
        if self._is_widened:
            widen(network)
        self.objective = choose_objective(network, tokenizer, precision)
        self.tokens_per_pass = tokens_per_pass(self.device)
        self.parameters = parameters = list(self.weights.trainable().values())
        groups = [
            {"params": [p for p in parameters if p.ndim > 1], "weight_decay": settings.weight_decay},
            {"params": [p for p in parameters if p.ndim <= 1], "weight_decay": 0.0},  # biases and norms
        ]
        self.optimizer = torch.optim.AdamW(groups, lr=settings.learning_rate, fused=True)
        self.scaler = torch.amp.GradScaler("cuda", enabled=self.objective.dtype == torch.float16)
        self.step = 0
        self._finite = torch.ones((), dtype=torch.bool, device=self.device)
        self._order: tuple[int, np.ndarray] = (-1, np.empty(0))

    def _choose_weights(self, base: Base | None, adapter: Path | None) -> AllWeights:
        return choose_weights(self.network, self.settings, self.seed, base, adapter)

    def batch(self, step: int) -> list[Sentence]:
        epoch, position = divmod(step - 1, self.schedule.steps_per_epoch)
        if self._order[0] != epoch:
            self._order = (epoch, np.random.default_rng([self.seed, _ORDER, epoch]).permutation(len(self.sentences)))
        size = self.schedule.sentences_per_step
        return [self.sentences[index] for index in self._order[1][position * size : (position + 1) * size]]

    def sample(self, size: int) -> list[Sentence]:
        """A fixed sample of the sentences, unrelated to the order in which they are trained on."""
        chosen = np.random.default_rng([self.seed, _SAMPLE]).permutation(len(self.sentences))[:size]
        return [self.sentences[index] for index in chosen]

    def take_step(self) -> None:
        self.step += 1
        loss = self.fill_gradients(self.batch(self.step))
        self.scaler.unscale_(self.optimizer)
        norm = torch.nn.utils.clip_grad_norm_(self.parameters, self.settings.max_grad_norm)
        # Under loss scaling an overflow is routine: the scaler skips that update.
        self._finite &= (loss if self.scaler.is_enabled() else loss + norm).isfinite()
        if self.device.type == "cpu" or self.step % 50 == 0:  # reading the flag stalls a GPU
            self.require_finite()
        for group in self.optimizer.param_groups:
            group["lr"] = self.schedule.learning_rate(self.step)
        # The first update makes the optimiser's state, for which no smaller pass would leave more room.
        within_memory(lambda _: self.scaler.step(self.optimizer), size=0)
        self.scaler.update()

    def fill_gradients(self, sentences: Sequence[Sentence]) -> torch.Tensor:
        """Set the gradients of the mean loss per predicted token, however many passes that takes."""
        self.network.train()
        examples = self.objective.examples(sentences, np.random.default_rng([self.seed, _EXAMPLES, self.step]))
        tokens = self.objective.predicted_tokens(examples)
        weight = self.scaler.scale(torch.full((), 1 / tokens, device=self.device))

        def summed_loss() -> torch.Tensor:
            self.optimizer.zero_grad()
            torch.manual_seed(int(np.random.default_rng([self.seed, _DROPOUT, self.step]).integers(2**63)))
            with saving_narrow() if self._is_widened else nullcontext():
                sums = [self.objective.token_losses(part, weight).sum() for part in self._passes(examples)]
            return torch.stack(sums).sum()

        return self.within_memory(summed_loss) / tokens

    def within_memory(self, work: Callable[[], Result]) -> Result:
        """`work` goes by `tokens_per_pass`, and starts again with half as many whenever memory runs out."""

        def attempt(tokens: int) -> Result:
            self.tokens_per_pass = tokens
            return work()

        return within_memory(attempt, self.tokens_per_pass)[0]

    def perplexity(self, sentences: Sequence[Sentence]) -> float | None:
        """Per predicted token, without dropout, and with the same tokens predicted each time. None of no sentences."""
        if not len(sentences):
            return None
        self.network.eval()
        examples = self.objective.examples(sentences, np.random.default_rng(0))
        losses = self.within_memory(lambda: [self.objective.token_losses(part) for part in self._passes(examples)])
        perplexity = torch.cat(losses).cpu().double().mean().exp()
        self._finite &= bool(perplexity.isfinite())
        self.require_finite()
        return float(perplexity)

    def require_finite(self) -> None:
        if not self._finite:
            raise UserError(
                f"The loss stopped being finite by step {self.step}, so training was stopped. "
                "Lower training.learning_rate, or set training.precision to float32."
            )

    def state(self) -> dict[str, Any]:
        """All that a resumed run needs. Order, dropout and learning rate follow from the step."""
        self.require_finite()
        parts = {name: part.state_dict() for name, part in self._stateful().items()}
        return {"step": self.step, "tokens_per_pass": self.tokens_per_pass, **parts}

    def restore(self, state: dict[str, Any]) -> None:
        self.step, self.tokens_per_pass = state["step"], state["tokens_per_pass"]
        for name, part in self._stateful().items():
            part.load_state_dict(state[name])

    def _stateful(self) -> dict[str, Any]:
        return {"network": self.weights, "optimizer": self.optimizer, "scaler": self.scaler}

    def _passes(self, examples: Sequence[Any]) -> Iterator[list[Any]]:
        part: list[Any] = []
        tokens = 0
        for example in sorted(examples, key=len):
            if part and (tokens + len(example) > self.tokens_per_pass or len(part) == self.settings.batch_size):
                yield part
                part, tokens = [], 0
            part.append(example)
            tokens += len(example)
        yield part
