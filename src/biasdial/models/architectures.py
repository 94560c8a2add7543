"""What a model's configuration and tokeniser say of it: its kind, and how much it reads at once."""

from typing import Any

from transformers.models.auto import modeling_auto

from biasdial.messages.errors import UserError

# transformers' own classes differ too much between architectures for a type to describe them.
Network = Any  # a model with a language-modelling head
Config = Any
Tokenizer = Any

NO_LIMIT = 1_000_000
FAMILIES = {
    "causal": modeling_auto.AutoModelForCausalLM,
    "masked": modeling_auto.AutoModelForMaskedLM,
    "encoder-decoder": modeling_auto.AutoModelForSeq2SeqLM,
}


def kind_of(config: Config) -> str:
    name, own_code = config.model_type, getattr(config, "auto_map", None)
    if any(each.endswith("ForCausalLM") for each in config.architectures or []):
        return "causal"
    if getattr(config, "is_encoder_decoder", False):
        if name in modeling_auto.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING_NAMES or own_code:
            return "encoder-decoder"
    elif name in modeling_auto.MODEL_FOR_MASKED_LM_MAPPING_NAMES and not getattr(config, "is_decoder", False):
        return "masked"
    elif name in modeling_auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES or own_code or is_wrapper(config):
        return "causal"
    raise UserError(
        f"The architecture of {config.name_or_path}, {name}, is not that of a language model. "
        "Choose a causal, a masked or an encoder-decoder one."
    )


def is_wrapper(config: Config) -> bool:
    """A causal model that transformers offers only together with its image encoder."""
    return (
        config.model_type in modeling_auto.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES
        and config.model_type not in modeling_auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES
        and "AutoModelForCausalLM" not in (getattr(config, "auto_map", None) or ())
        and not getattr(config, "is_encoder_decoder", False)
    )


def family_of(config: Config) -> Any:
    return modeling_auto.AutoModelForImageTextToText if is_wrapper(config) else FAMILIES[kind_of(config)]


def context_length(config: Config) -> int:
    text = config.get_text_config()
    return getattr(text, "max_position_embeddings", None) or getattr(text, "max_seq_len", None) or NO_LIMIT


def short_length(config: Config) -> int:
    """The longest pass that LongRoPE reads as short. A longer one changes how every position in it is encoded."""
    rope = getattr(config.get_text_config(), "rope_parameters", None) or {}
    settings = [each for each in (rope, *rope.values()) if isinstance(each, dict)]  # for all layers, or by their type
    lengths = [each["original_max_position_embeddings"] for each in settings if each.get("rope_type") == "longrope"]
    return min(lengths, default=NO_LIMIT)


def text_length(config: Config, tokenizer: Tokenizer) -> int:
    """The most tokens that the model reads at once. Some masked models keep a few positions for themselves."""
    return min(context_length(config), tokenizer.model_max_length if kind_of(config) == "masked" else NO_LIMIT)


def special_tokens(tokenizer: Tokenizer) -> tuple[list[int], list[int]]:
    """Those that the tokeniser puts before a text, and after it."""
    whole, bare = (tokenizer("a", add_special_tokens=added)["input_ids"] for added in (True, False))
    start = whole.index(bare[0])
    return whole[:start], whole[start + len(bare) :]
