"""Opening a network and its tokeniser from a hub name or a folder."""

import logging
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import torch
import transformers
from transformers import AutoConfig, AutoTokenizer

from biasdial.messages.errors import UserError, first_line, some
from biasdial.models import folders, process
from biasdial.models.architectures import Config, Network, Tokenizer, family_of, is_wrapper
from biasdial.models.devices import DTYPES, is_out_of_memory, keep_freed_memory
from biasdial.models.folders import Base
from biasdial.models.load.downloading import find_adapter, hub_remedy
from biasdial.models.packed.layers import fuse_activations
from biasdial.models.packed.products import reroute_products

log = logging.getLogger(__name__)

Source = str | Path

# Words in those of transformers' warnings whose matter biasdial checks or mends itself. All others reach the user.
HANDLED = ("LOAD REPORT", "fix_mistral_regex", "Token indices sequence length", "NOT tie them")


class _Relay(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        _pass_on(record.getMessage())


@cache  # so that each is said once, though a configuration is read several times
def _pass_on(message: str) -> None:
    if not any(words in message for words in HANDLED):
        log.warning("transformers says: %s", message)


@contextmanager
def _explained(source: Source) -> Iterator[None]:
    if process.is_own:
        transformers.logging.disable_progress_bar()
        library = transformers.logging.get_logger()
        library.handlers, library.propagate = [_Relay(logging.WARNING)], False
    try:
        yield
    except UserError:
        raise
    except Exception as error:  # the hub, safetensors and the tokenisers share no base class
        if is_out_of_memory(error):
            remedy = "Choose dtype bfloat16, a smaller model, or a device with more memory."
        elif "trust_remote_code" in str(error):
            remedy = "If you trust its code, allow it with trust_remote_code (--trust-remote-code)."
        elif "does not recognize this architecture" in str(error):
            remedy = "Upgrade transformers, or choose another model."
        elif Path(source).is_dir():
            remedy = "The folder must hold a model and its tokeniser, as save_pretrained writes them."
        else:
            remedy = hub_remedy(str(source), error)
        raise UserError(f"Cannot load the model {source}: {first_line(error)} {remedy}") from error


def _parts(source: Source, revision: str | None, base: Source | None) -> tuple[Base, Path | None]:
    """Where the full weights are, and the folder of the adapter that goes on them."""
    with _explained(source):
        adapter = find_adapter(source, revision)
    if adapter is None:
        return Base(str(source), revision), None
    return Base(str(base)) if base and not folders.has_own_weights(adapter) else folders.base_of(adapter), adapter


def read_config(
    source: Source, revision: str | None = None, trust_remote_code: bool = False, base: Source | None = None
) -> Config:
    weights, _ = _parts(source, revision, base)
    with _explained(weights.source):
        options = {"revision": weights.revision, "trust_remote_code": trust_remote_code}
        return AutoConfig.from_pretrained(weights.source, **options)


def load_tokenizer(
    source: Source, revision: str | None = None, trust_remote_code: bool = False, base: Source | None = None
) -> Tokenizer:
    """A checkpoint that was saved without one has that of its base."""
    weights, adapter = _parts(source, revision, base)
    own = adapter or Path(source)
    if own.is_dir() and folders.holds(own, folders.TOKENISER_FILES):
        weights = Base(str(own))
    elif base:
        weights = Base(str(base))
    with _explained(weights.source):
        options = {"revision": weights.revision, "trust_remote_code": trust_remote_code}
        tokenizer = AutoTokenizer.from_pretrained(weights.source, **options)
        if has_mistrals_fault(tokenizer):
            tokenizer = AutoTokenizer.from_pretrained(weights.source, fix_mistral_regex=True, **options)
    # Without tokeniser files, transformers builds an empty one rather than fail.
    if len(tokenizer) <= len(tokenizer.all_special_ids) + 1:
        raise UserError(f"The model {source} has no tokeniser. Save one beside it with save_pretrained.")
    return tokenizer


def has_mistrals_fault(tokenizer: Tokenizer) -> bool:
    """transformers suspects any large tokeniser beside a Mistral network, but the fault is only in Mistral's own."""
    is_suspect = getattr(getattr(tokenizer, "backend_tokenizer", None), "fix_mistral_regex", None) is False
    return is_suspect and "[INST]" in tokenizer.get_added_vocab()


@torch.random.fork_rng(devices=[])  # layers start at random before their weights are read
def load_network(
    source: Source,
    device: torch.device,
    revision: str | None = None,
    trust_remote_code: bool = False,
    dtype: str = "float32",
    base: Source | None = None,
    with_adapter: bool = True,
) -> Network:
    """The model in `dtype` and evaluation mode, whatever type it was saved in."""
    if process.is_own:
        keep_freed_memory()
    weights, adapter = _parts(source, revision, base)
    family = family_of(read_config(source, revision, trust_remote_code, base))
    options = {"revision": weights.revision, "trust_remote_code": trust_remote_code, "dtype": DTYPES[dtype]}
    with _explained(weights.source), _without_adapter(weights.source) as place:
        # With kernels, transformers would fetch code from the hub for some layers as they start to train on a GPU.
        network, report = family.from_pretrained(place, output_loading_info=True, use_kernels=False, **options)
    if report["missing_keys"]:
        raise UserError(
            f"The model {weights.source} lacks weights that would be filled at random "
            f"({some(sorted(report['missing_keys']), 3)}). Choose one saved with its language-modelling head."
        )
    fuse_activations(network)
    reroute_products(network)
    with _explained(source):
        if adapter and with_adapter:
            from biasdial.models.load.adapters import attach, can_merge

            wrapper = attach(network, adapter)
            if dtype == "float32" and can_merge(wrapper):  # weights of 16 bits would round small changes away
                network = wrapper.merge_and_unload().requires_grad_()
        network = network.to(device).eval()
        require_one_direction(network, source)
        return network


@torch.no_grad()
def require_one_direction(network: Network, name: Source) -> None:
    """Some models of images and text let a prompt's tokens see those after them, which they would then predict."""
    if not is_wrapper(network.config):
        return
    one, other = network(input_ids=torch.tensor([[5, 6], [5, 7]], device=network.device), use_cache=False).logits[:, 0]
    if (one - other).abs().max() > max(1e-3, 4 * torch.finfo(one.dtype).eps) * one.abs().max():
        raise UserError(f"The model {name} reads a text in both directions. Choose a causal language model.")


@contextmanager
def _without_adapter(source: str) -> Iterator[Source]:
    """transformers would put on an adapter that lies beside the weights, with no check that it fits."""
    if not folders.is_adapter(Path(source)):
        yield source
        return
    with tempfile.TemporaryDirectory() as view:
        for file in Path(source).iterdir():
            if not file.name.startswith("adapter_"):
                Path(view, file.name).symlink_to(file.resolve())
        yield view
