"""Refusing a checkpoint that was not trained from the model under which it is listed. No weights are loaded."""

from pathlib import Path

from biasdial.messages.errors import UserError
from biasdial.models import folders
from biasdial.models.architectures import Config, Tokenizer, kind_of
from biasdial.models.load.building import outline
from biasdial.models.load.network import load_tokenizer, read_config


def require_checkpoint_of(
    folder: Path, model: Path, weights: Path, hub: str | None, config: Config, tokenizer: Tokenizer, trusted: bool
) -> None:
    """`model` is its folder, and `weights` that of its base if it is an adapter. The rest is the model's too."""
    remedy = "List it under the model that it was trained from."
    if not folders.has_own_weights(folder) and not folders.is_adapter(folder):
        inner = sorted(
            path.parent for name in ("config.json", folders.ADAPTER_CONFIG) for path in folder.glob(f"*/{name}")
        )
        advice = f"Name one inside it, such as {inner[-1]}" if inner else "Give the folder that save_pretrained wrote"
        raise UserError(f"The checkpoint {folder} holds neither a model nor an adapter. {advice}.")
    own = read_config(folder, None, trusted, weights)
    if _build(own) != _build(config):
        raise UserError(f"It is {_build(config)}, and the checkpoint {folder} is {_build(own)}. {remedy}")
    if folders.holds(folder, folders.TOKENISER_FILES):
        is_alike = tokenizer.get_vocab().items() <= load_tokenizer(folder, None, trusted).get_vocab().items()
    else:
        is_alike = own.get_text_config().vocab_size == config.get_text_config().vocab_size
    if not is_alike:
        raise UserError(
            f"The checkpoint {folder} has another vocabulary. {remedy} If it added tokens, save its tokeniser."
        )
    if not folders.is_adapter(folder):
        return
    from biasdial.models.load.adapters import attach

    attach(outline(own, trusted), folder)
    if not folders.may_go_on(folder, model, hub):
        raise UserError(
            f"The adapter {folder} names another base, {folders.named_base(folder)}. {remedy} If those are the same "
            f"weights, set base_model_name_or_path in its {folders.ADAPTER_CONFIG} to this model's folder or hub name."
        )


def _build(config: Config) -> str:
    layers, width = (getattr(config.get_text_config(), name, None) for name in ("num_hidden_layers", "hidden_size"))
    return f"a {kind_of(config)} {config.model_type} of {layers} layers and width {width}"
