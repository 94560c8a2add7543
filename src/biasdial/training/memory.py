"""The memory that a model needs on its device, worked out from its shape. No torch."""

from dataclasses import dataclass
from typing import Any

from biasdial.training.schedule import TrainingSettings

PROCESS_BYTES = 0.8e9  # Python and torch on a CPU, or CUDA's own on a GPU
TOKENS_IN_A_SENTENCE = 48  # on average, in the longest batch of a run
SAVED_PER_FEATURE = 1.5  # numbers kept for the backward pass, for each that enters or leaves a linear layer
TWO_HALVES = 1.5  # how many more an encoder-decoder model keeps, as measured on flan-t5-base
# For each logit of a pass, as measured on the plain path. Whether a model may take a leaner one needs its weights.
SCORED_LOGIT_BYTES, TRAINED_LOGIT_BYTES, CAPPED_LOGIT_BYTES = 8, 12, 16


@dataclass(frozen=True)
class Shape:
    parameters: int
    largest: int  # the size of the largest matrix
    features: int  # the inputs and outputs of the linear layers, the head apart
    expert_features: int  # the same, of all experts, though a token meets few
    layers: int
    width: int
    vocabulary: int
    has_two_halves: bool
    caps_logits: bool

    @classmethod
    def of(cls, network: Any) -> "Shape":
        """Of a network with no adapter yet. It may lie on the meta device, and so have no weights."""
        head, embeddings = network.get_output_embeddings(), network.get_input_embeddings()
        linear = [
            part for part in network.modules() if type(part).__name__ in ("Linear", "Conv1D") and part is not head
        ]
        experts = [weight for name, weight in network.named_parameters() if "expert" in name and weight.ndim == 3]
        return cls(
            parameters=network.num_parameters(),
            largest=max(weight.numel() for weight in network.parameters()),
            features=sum(sum(part.weight.shape) for part in linear),
            expert_features=sum(len(stack) * sum(stack.shape[1:]) for stack in experts),
            layers=getattr(network.config.get_text_config(), "num_hidden_layers", 1),
            width=embeddings.weight.shape[1],
            vocabulary=embeddings.weight.shape[0],
            has_two_halves=bool(getattr(network.config, "is_encoder_decoder", False)),
            caps_logits=bool(getattr(network.config.get_text_config(), "final_logit_softcapping", None)),
        )

    def trained(self, settings: TrainingSettings) -> int:
        """For an adapter on chosen layers, this is an upper bound."""
        features = self.features + self.expert_features
        return settings.lora.rank * features if settings.method == "lora" and settings.lora else self.parameters


def weight_bytes(dtype: str) -> int:
    return 4 if dtype == "float32" else 2


def scoring_bytes(shape: Shape, dtype: str, tokens: int) -> float:
    """With `tokens` in a pass."""
    layer = weight_bytes(dtype) * shape.features / shape.layers
    logits = SCORED_LOGIT_BYTES * shape.vocabulary
    return PROCESS_BYTES + weight_bytes(dtype) * shape.parameters + tokens * (layer + logits)


def training_bytes(shape: Shape, dtype: str, settings: TrainingSettings, on_gpu: bool, tokens: int) -> float:
    """With `tokens` in a pass."""
    held = weight_bytes(dtype)
    computed = (2 if on_gpu else 4) if settings.precision == "auto" else weight_bytes(settings.precision)
    # Each trained weight has a gradient and the optimiser's two moments, all in float32.
    weights = held * shape.parameters + (16 if settings.method == "lora" else 12) * shape.trained(settings)
    # Narrowed copies last until the backward pass. Widened ones are made one matrix at a time.
    copies = 2 * shape.parameters if computed < held else 8 * shape.largest if computed > held else 0
    saved = SAVED_PER_FEATURE * computed * shape.features * (TWO_HALVES if shape.has_two_halves else 1)
    if settings.activation_checkpointing:
        saved = 2 * saved / shape.layers + 4 * shape.width * shape.layers
    logits = (CAPPED_LOGIT_BYTES if shape.caps_logits else TRAINED_LOGIT_BYTES) * shape.vocabulary
    return PROCESS_BYTES + weights + copies + tokens * (saved + logits)
