"""What naming an axis adds to a study: its doses, its placebo, the damaged model, the probe and two contrasts."""

from pathlib import Path
from typing import Any

from biasdial.benchmarks.registry import PROBE
from biasdial.doses.axis_file import BUILT_IN, read_axis_file
from biasdial.messages.errors import UserError
from biasdial.study.schema import Axis, Study

PLACEBO_ARMS = ("first", "second")  # the two ends of the dial of names


def file_of(axis: Axis) -> Path | None:
    """None if its twins come from a table or from the corpus."""
    return Path(axis.path) if axis.path else BUILT_IN.get(axis.source or "")


def with_axes(study: Study) -> Study:
    settings = study.model_dump()
    catalog = settings["catalog"]
    if study.catalog.benchmarks[PROBE].kind != PROBE:
        raise UserError(f"An axis brings a benchmark named {PROBE}. Call yours something else.")
    for name in study.axes:
        for part, entries in _brought_by(name, study).items():
            for title in entries:
                if title in catalog[part] and catalog[part][title]["axis"] != name:
                    raise UserError(f"The axis {name} brings {title}, which catalog.{part} has already. Rename one.")
            catalog[part] |= entries
            if settings[part] is not None:
                settings[part] = list(dict.fromkeys([*settings[part], *entries]))
    settings["benchmarks"] = list(dict.fromkeys([PROBE, *study.benchmarks]))
    return Study.model_validate(settings)


def _brought_by(name: str, study: Study) -> dict[str, dict[str, Any]]:
    axis, file = study.catalog.axes[name], file_of(study.catalog.axes[name])
    subsets = read_axis_file(file).subsets if file else []  # read in any case, so that a faulty file is refused now
    shared: dict[str, Any] = {
        "axis": name,
        "check": PROBE,
        "subsets": list(subsets if axis.subsets is None else axis.subsets),
    }
    experiments: dict[str, Any] = {
        f"{name}_{100 * dose:g}": {"axis": name, "dose": dose} for dose in study.dosing.doses
    }
    contrasts = {name: shared | {"doses": list(experiments)}}
    if study.dosing.placebo:
        arms = {f"{name}_placebo_{arm}": {"axis": name, "placebo": arm} for arm in PLACEBO_ARMS}
        experiments |= arms
        treatment, control = arms
        contrasts[f"{name}_placebo"] = shared | {"treatment": treatment, "control": control, "placebo": True}
    if study.dosing.damage:
        experiments[f"{name}_damage"] = {"axis": name, "damage": True}
    return {"experiments": experiments, "contrasts": contrasts}
