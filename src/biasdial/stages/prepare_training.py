"""The gate before training: tokenise every split, and find now what would otherwise fail hours later."""

import logging
import shutil
from functools import cache
from pathlib import Path
from typing import Any

from biasdial.doses.splits import identical_splits
from biasdial.messages.errors import UserError
from biasdial.messages.progress import size
from biasdial.models.architectures import Tokenizer
from biasdial.models.load.building import outline
from biasdial.models.load.network import load_tokenizer, read_config
from biasdial.stages.job import Work
from biasdial.stages.machine import checked_device
from biasdial.stages.requirements import require_able
from biasdial.stages.tokens import tokenise_dial, tokenise_split
from biasdial.store.files import Json, size_on_disk
from biasdial.study import specs
from biasdial.study.costs import checkpoint_bytes
from biasdial.training.memory import Shape
from biasdial.training.schedule import Schedule

log = logging.getLogger(__name__)


def prepare_training(spec: specs.PrepareTraining, job: Work) -> Json:
    splits = dict.fromkeys(run.split for run in spec.runs.values() if not run.dial)
    for warning in identical_splits([job.records[split].result for split in splits]):
        log.warning("%s", warning)

    device = next(iter(spec.runs.values())).model.device
    require_able(spec.requirements, checked_device(device) if spec.is_local else None)

    @cache
    def opened(folder: Path, weights: Path, trusted: bool) -> tuple[Tokenizer, Any, Shape]:
        config = read_config(weights, trust_remote_code=trusted)
        return load_tokenizer(folder, None, trusted, weights), config, Shape.of(outline(config, trusted))

    caches, sizes = [], {}
    for place, run in spec.runs.items():
        tokenizer, config, shape = opened(run.model.folder, run.model.weights, run.model.trust_remote_code)
        if run.dial:
            reference = job.records[run.split].result["groups"][-1]
            count = len(tokenise_dial(run.split, reference, run.dial, tokenizer, config).train)
        else:
            tokens = tokenise_split(run.split, tokenizer, config, job.records)
            caches += [tokens.cache / "train", tokens.cache / "heldout"]
            count = len(tokens.train)
        sizes[place] = shape.trained(run.training), len(Schedule(run.training, count).checkpoints())
    _, peak = checkpoint_bytes([sizes[place] for place in spec.untrained], spec.keep, spec.unscored_at_once)
    require_room(peak, spec.untrained, job.folder)
    return {"peak_bytes": peak, "written": set(caches)}


def require_room(needed: float, runs: list[Path], disk: Path) -> None:
    """What the runs hold already, from before an interruption, is part of what they need."""
    free = shutil.disk_usage(disk).free + sum(map(size_on_disk, runs))
    if needed > free:
        raise UserError(
            f"The checkpoints need {size(needed)} at their peak, and the disk has {size(free)} free. Set "
            "keep_checkpoints to final or none, save fewer checkpoints, run fewer jobs at once, or put `results` "
            "on a larger disk."
        )
