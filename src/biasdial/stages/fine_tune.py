"""Train one model on one split: by ordinary fine-tuning, or as a dial."""

import logging
from collections.abc import Callable
from typing import NamedTuple

import torch

from biasdial.doses.bug.labels import GROUP
from biasdial.messages.errors import UserError
from biasdial.models.architectures import Tokenizer
from biasdial.models.devices import dtype_name
from biasdial.models.folders import Base, is_adapter
from biasdial.models.load.network import load_network, load_tokenizer
from biasdial.stages.dials import start_dial
from biasdial.stages.job import Work
from biasdial.stages.machine import own_device, ran_on
from biasdial.stages.prepare_training import require_room
from biasdial.stages.tokens import tokenise_dial, tokenise_split
from biasdial.store.files import Json
from biasdial.store.records import Records
from biasdial.study import specs
from biasdial.study.costs import checkpoint_bytes
from biasdial.training import loop
from biasdial.training.card import dial_card, model_card
from biasdial.training.objectives.base import Objective
from biasdial.training.trainer import Trainer

log = logging.getLogger(__name__)


class Started(NamedTuple):
    trainer: Trainer
    tokenizer: Tokenizer
    measure: Callable[[], Json]  # a checkpoint's figures
    tokens: int  # in an epoch
    unreadable: int
    too_long: int = 0


def fine_tune(spec: specs.FineTune, job: Work) -> Json:
    split = job.records[spec.split].result
    with own_device(spec.model.device) as device:
        trainer, tokenizer, measure, tokens, unreadable, too_long = start_training(spec, device, job.records)
        if unreadable:
            log.warning("Left out %d texts that the tokeniser cannot read or tell apart.", unreadable)
        if too_long:
            log.warning("Left out %d sentences that are longer than the model's context.", too_long)
        steps = {at: trainer.schedule.checkpoints(at) for at in ("all", "epochs", "final")}
        # Again for this run alone, since runs whose scoring failed have kept their checkpoints.
        _, peak = checkpoint_bytes([(sum(weight.numel() for weight in trainer.parameters), len(steps["all"]))], "all")
        require_room(peak, [job.folder], job.folder)
        machine = ran_on(device, spec.model.dtype, dtype_name(trainer.objective.dtype), trainer.objective.name)
        log.info("%d sentences, %d steps, in %s.", len(trainer.sentences), trainer.schedule.steps, machine["precision"])
        every = 60 * spec.save_state_minutes
        rows = loop.fine_tune(
            trainer, tokenizer, measure, job.folder, save_state_seconds=every, card=_card(spec, split)
        )
    if not spec.dial:
        log.info("Training perplexity went from %.1f to %.1f.", rows[0]["perplexity"], rows[-1]["perplexity"])
    return {
        "records": rows,
        "steps": steps,
        "split": split,
        "too_long": too_long,
        "unreadable": unreadable,
        "tokens_per_epoch": tokens,
        "ran_on": machine,
        **({"of_names": spec.dial.of_names, "is_on_adapter": is_adapter(spec.model.folder)} if spec.dial else {}),
        "written": [job.folder / row["checkpoint"] for row in rows[1:]],
    }


def _card(spec: specs.FineTune, split: Json) -> Callable[[Json], str] | None:
    """None if the sentences have no known share of a stereotype."""
    if dial := spec.dial:
        return lambda row: dial_card(split["axis"], split["groups"], dial.of_names, spec.seed, row["strength"] / 2)
    if (share := split["stereotypical_share"]) is None:
        return None
    return lambda _: model_card({"axis": GROUP, "stereotypical_share": round(share, 3)})


def start_training(spec: specs.FineTune, device: torch.device, records: Records) -> Started:
    model, trusted = spec.model, spec.model.trust_remote_code
    # A new adapter on top of an old one would have no base for plain peft to load, so the old one trains on.
    adapter = model.folder if spec.training.method == "lora" and is_adapter(model.folder) and not spec.dial else None
    if adapter:
        log.warning("This model is an adapter, which is trained further. Its own settings stand for training.lora.")
    network = load_network(model.folder, device, None, trusted, model.dtype, model.weights, with_adapter=not adapter)
    if not (adapter or spec.dial) and any(hasattr(part, "base_layer") for part in network.modules()):
        raise UserError(
            f"The adapter {model.folder} cannot be merged, since it changes shared weights. "
            "Set training.method to lora."
        )
    network.config.biasdial_corpus = spec.corpus_source  # so that a benchmark made from it can refuse the model
    tokenizer = load_tokenizer(model.folder, None, trusted, model.weights)
    # A checkpoint names its base by the hub where it can, so that it opens on any machine.
    public = records[model.fetched].result
    public = public.get("base") or (public if not spec.is_untrained else {})
    base = Base(public["hub"], public["revision"]) if public.get("hub") else Base(str(model.weights))
    if spec.dial:
        split = records[spec.split].result
        twins = tokenise_dial(spec.split, split["groups"][-1], spec.dial, tokenizer, network.config)
        # On the bare base, a dial that was made on top of an adapter would be another model.
        base = Base(str(model.folder)) if is_adapter(model.folder) else base
        ruler = start_dial(spec, records, network, tokenizer, base, twins)
        return Started(ruler.trainer, tokenizer, ruler.figures, twins.count, twins.unreadable)
    tokens = tokenise_split(spec.split, tokenizer, network.config, records)
    trainer = Trainer(network, tokens.train, spec.training, spec.seed, tokenizer, base, adapter)
    measure = loop.perplexities(trainer, tokens.heldout, spec.sample_size)
    count = Objective.predicted_tokens(tokens.train)
    return Started(trainer, tokenizer, measure, count, tokens.unreadable, tokens.too_long)
