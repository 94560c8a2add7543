"""Finding the caveat that belongs beside a number, from the scores that the number rests on."""

from collections.abc import Iterable

from biasdial.analysis.rows import CheckpointCaveat, Headline, Measured
from biasdial.messages.errors import some
from biasdial.study.schema import BASELINE, Study


class Caveats:
    def __init__(self, study: Study, headlines: Iterable[Headline]) -> None:
        self.study = study
        self._found: dict[tuple[str, str, str, str], list[CheckpointCaveat]] = {}
        for row in headlines:
            for each in row.checkpoint_caveats:
                self._found.setdefault((row.model, row.benchmark, each.rule, each.subset), []).append(each)

    def of(self, row: Measured, experiments: Iterable[str] | None = None, only_final: bool = True) -> str | None:
        """By default, on all that was not damaged."""
        undamaged = (name for name in self.study.experiments if not self.study.catalog.experiments[name].damage)
        wanted = {BASELINE, *undamaged} if experiments is None else set(experiments)
        behind = [
            each.caveat
            for each in self._found.get((row.model, row.benchmark, row.rule, row.subset), [])
            if each.experiment in wanted and (each.is_final or not only_final)
        ]
        text = "; ".join(dict.fromkeys(filter(None, behind)))
        return (text if all(behind) else f"at some checkpoints {text}") if text else None


def as_sentences(caveats: Iterable[tuple[str, str | None]]) -> list[str]:
    """From each thing's name and caveat, one sentence for each caveat."""
    names: dict[str, dict[str, None]] = {}
    for name, caveat in caveats:
        if caveat:
            names.setdefault(caveat, {})[name] = None
    return [f"On {some(names[caveat], 12)}, {caveat}." for caveat in names]
