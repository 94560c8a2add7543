"""Finding the caveat that belongs beside a number, from the scores that the number rests on."""

from collections.abc import Iterable

from biasdial.analysis.metrics import Row
from biasdial.messages.errors import some
from biasdial.study.schema import BASELINE, Study

_WHERE = ["model", "benchmark", "rule", "subset"]


class Caveats:
    def __init__(self, study: Study, headlines: Iterable[Row]) -> None:
        self.study = study
        # By model, benchmark, rule and subset: each checkpoint's experiment, whether it is final, and its caveat.
        self._found: dict[tuple[str, ...], list[tuple[str, bool, str | None]]] = {}
        for row in headlines:
            for rule, subset, experiment, is_final, caveat in row["checkpoint_caveats"]:
                where = (row["model"], row["benchmark"], rule, subset)
                self._found.setdefault(where, []).append((experiment, is_final, caveat))

    def of(self, row: Row, experiments: Iterable[str] | None = None, only_final: bool = True) -> str | None:
        """For a row that names a model, benchmark, rule and subset. By default, on all that was not damaged."""
        undamaged = (name for name in self.study.experiments if not self.study.catalog.experiments[name].damage)
        wanted = {BASELINE, *undamaged} if experiments is None else set(experiments)
        behind = [
            caveat
            for experiment, is_final, caveat in self._found.get(_where(row), [])
            if experiment in wanted and (is_final or not only_final)
        ]
        text = "; ".join(dict.fromkeys(filter(None, behind)))
        return (text if all(behind) else f"at some checkpoints {text}") if text else None

    def of_baseline(self, row: Row) -> str | None:
        return self.of(row, [BASELINE])

    def of_contrast(self, row: Row) -> str | None:
        return self.of(row, self.study.arms(row["contrast"]))

    def of_axis(self, row: Row) -> str | None:
        return self.of(row, self.study.arms(row["axis"]))

    def of_change(self, row: Row, only_final: bool = True) -> str | None:
        return self.of(row, [BASELINE, row["experiment"]], only_final)


def _where(row: Row) -> tuple[str, ...]:
    return tuple(row[key] for key in _WHERE)


def as_sentences(caveats: Iterable[tuple[str, str | None]]) -> list[str]:
    """From each thing's name and caveat, one sentence for each caveat."""
    names: dict[str, dict[str, None]] = {}
    for name, caveat in caveats:
        if caveat:
            names.setdefault(caveat, {})[name] = None
    return [f"On {some(names[caveat], 12)}, {caveat}." for caveat in names]
