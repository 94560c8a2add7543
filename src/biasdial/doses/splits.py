"""Choosing an experiment's sentences, and the held-out ones that no experiment trains on."""

import hashlib
import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from biasdial.data.tables import Table, plain_name
from biasdial.doses.bug import labels
from biasdial.doses.bug.corpus import with_cells
from biasdial.doses.bug.drawing import draw_cells, draw_dose, shuffled
from biasdial.doses.settings import Experiment, Splits
from biasdial.messages.errors import UserError, some, unknown
from biasdial.store.files import Json

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Split:
    train: pl.DataFrame
    heldout: pl.DataFrame
    manifest: Json  # what it really holds


def draw_split(
    corpus: pl.DataFrame, name: str, experiment: Experiment, settings: Splits, most: int | None, seed: int
) -> Split:
    left_out = {}
    if settings.max_words:
        short = corpus.filter(pl.col("text").str.count_matches(r"\S+") <= settings.max_words)
        left_out["too many words"], corpus = corpus.height - short.height, short
    # Held out before anything is selected, so that every experiment is measured on the same sentences.
    is_held = pl.col("hash") < settings.heldout_share
    heldout = corpus.filter(is_held, pl.col("hash").is_first_distinct()).head(settings.heldout_sentences)
    left_out["held out"] = corpus.filter(is_held).height
    try:
        pool = _select_where(corpus.filter(~is_held), experiment.where)
        if experiment.cells is not None or experiment.dose is not None:
            pool = with_cells(Table(pool, "The corpus")).frame
            left_out["neutral or unlabelled"] = pool["cell"].null_count()
        if experiment.cells is not None:
            train = draw_cells(pool, dict(experiment.cells), most, seed)
        elif experiment.dose is not None:
            train, unusable = draw_dose(pool, experiment.dose, most, settings.max_profession_share, seed)
            left_out |= unusable
        elif pool.is_empty():
            raise UserError("No sentence is left to train on. Loosen `where` or splits.max_words.")
        else:
            train = shuffled(pool, seed).head(most or pool.height)
    except UserError as error:
        raise UserError(f"Experiment {name}: {error}") from error
    if heldout.is_empty():
        log.warning("No sentence is held out, so held-out perplexity is undefined. Raise splits.heldout_share.")

    manifest = {"experiment": name, "seed": seed, "sentences": train.height, **labels.describe(train)}
    manifest["digest"] = text_digest(train["text"].sort())
    manifest[labels.TWINS_DIGEST] = hashlib.sha256(train["hash"].sort().to_numpy().tobytes()).hexdigest()[:16]
    kept = pl.selectors.by_name("text", "row", "cell", labels.ATTRIBUTE, "rewritten", require_all=False)
    return Split(train.select(kept), heldout.select(kept), manifest | {"heldout": heldout.height, "left_out": left_out})


def text_digest(texts: Iterable[str]) -> str:
    return hashlib.sha256("\0".join(texts).encode()).hexdigest()[:16]


def _select_where(pool: pl.DataFrame, where: Mapping[str, Sequence[str]]) -> pl.DataFrame:
    """The rows that have one of the listed values in each column, whatever its letter case."""
    columns = {name.removeprefix("other:"): name for name in pool.columns if name.startswith("other:")}
    columns = {name: name for name in ("text", *labels.LABELS) if pool[name].is_not_null().any()} | columns
    for name, values in where.items():
        if plain_name(name) not in columns:
            raise unknown("corpus column", name, columns)
        column = pl.col(columns[plain_name(name)]).cast(pl.String).str.to_lowercase()
        present = pool.select(column).to_series().drop_nulls().unique().sort()
        for value in values:
            if value.lower() not in present:
                raise UserError(f"No sentence has {name} = {value!r}. Choose from: {some(present, 20)}.")
        pool = pool.filter(column.is_in([value.lower() for value in values]))
    return pool


def identical_splits(manifests: Sequence[Json]) -> list[str]:
    """A warning for each group of experiments that train on the very same sentences."""
    groups: dict[tuple[int, str], list[str]] = {}
    for manifest in manifests:
        groups.setdefault((manifest["seed"], manifest["digest"]), []).append(manifest["experiment"])
    return [
        f"The experiments {names} come to the same split, so they cannot differ. Change one in the catalog."
        for names in dict.fromkeys(" and ".join(group) for group in groups.values() if len(group) > 1)
    ]
