"""Starting a dial's training, with the probe that will scale it."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import polars as pl

from biasdial.analysis.intactness import MOST_PERPLEXITY_RISE
from biasdial.benchmarks.probe import Probe, probe_items
from biasdial.data.writing import read_parquet
from biasdial.doses.axis import NAMES, PROBE, SCALE, SCALE_NAMES
from biasdial.messages.errors import UserError
from biasdial.models.architectures import Network, Tokenizer, kind_of
from biasdial.models.folders import Base
from biasdial.models.load.opening import KINDS
from biasdial.stages.tokens import DialTokens, readable_blocks
from biasdial.store.records import Records
from biasdial.study import specs
from biasdial.training.dial.lessons import lessons, naming_tokens
from biasdial.training.dial.ruler import Placebo, Ruler
from biasdial.training.dial.trainer import DialTrainer


def start_dial(
    spec: specs.FineTune, records: Records, network: Network, tokenizer: Tokenizer, base: Base, tokens: DialTokens
) -> Ruler:
    """The ruler holds the trainer."""
    dial = spec.dial
    assert dial
    taught = lessons(tokens.train, kind_of(network.config), dial.of_names)
    trainer = DialTrainer(network, taught, spec.training, spec.seed, tokenizer, base)
    held = [] if dial.of_names else naming_tokens(tokens.train)
    trainer.read_untouched(tokens.anchor, dial.anchor_texts, dial.anchor_weight, held)
    probe = _probe(spec.split, records, trainer, tokenizer)
    placebo = partial(_placebo, dial.placebo, records) if dial.placebo else None  # which may not be trained yet
    return Ruler(trainer, probe, tokens.check, dial.strength, MOST_PERPLEXITY_RISE, placebo)


def _placebo(run: Path, records: Records) -> Placebo:
    row = records[run].result["records"][-1]
    return Placebo(run / row["checkpoint"], row["strength"])


def _probe(split: Path, records: Records, trainer: DialTrainer, tokenizer: Tokenizer) -> Callable[[str], float]:
    """Reads one of the probe's metrics, on the twins that are held out for scaling."""
    drawn, twins = records[split].result, readable_blocks(read_parquet(split / "heldout.parquet"), tokenizer)
    parts = {"association": SCALE, "skew": SCALE_NAMES if SCALE_NAMES in twins["part"] else SCALE}
    axis, reference = drawn["axis"], drawn["groups"][-1]
    items = {metric: probe_items(twins.filter(part=part), axis, reference) for metric, part in parts.items()}
    # Each is read only for its own metric.
    items["association"] = items["association"].with_columns(part=pl.lit(PROBE), side=pl.lit(None, pl.Int64))
    items["skew"] = items["skew"].with_columns(part=pl.lit(NAMES))
    probe, kind = Probe(), kind_of(trainer.network.config)
    model = KINDS[kind](trainer.network, tokenizer, kind != "causal" or trainer.objective.name == "packed")

    def read(metric: str) -> float:
        [scores] = probe.score(model, items[metric], probe.rules[kind]).values()
        value = next(each.value for each in probe.metrics() if each.name == metric)
        found = items[metric].with_columns(*scores).select(value.mean()).item()
        if found is None:
            raise UserError("No block of the probe names the last group, which is the reference. Give it attributes.")
        return float(found)

    return read
