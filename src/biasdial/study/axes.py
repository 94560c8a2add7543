"""What naming an axis adds to a study: its doses, its placebo, the damaged model, the probe and two contrasts."""

import os
import re
from functools import cache
from pathlib import Path
from typing import Any

from biasdial.benchmarks.registry import PROBE
from biasdial.doses.sources.english import is_english
from biasdial.doses.sources.file.reading import BUILT_IN, AxisFile, read_axis_file
from biasdial.messages.errors import UserError, some
from biasdial.store.files import file_hash
from biasdial.study.schema import BASELINE, AxisEntry, Study
from biasdial.study.specs import Scope

PLACEBO_ARMS = ("first", "second")  # the two ends of the dial of names
SAMPLED_TWINS = {"hosted": 48, "encoder-decoder": 144}  # of an axis's probe: these read the prompt anew with each


def file_of(axis: AxisEntry) -> Path | None:
    """None if its twins come from a table or from the corpus."""
    return Path(axis.path) if axis.path else BUILT_IN.get(axis.source or "")


def contents_of(axis: AxisEntry) -> AxisFile | None:
    """Its file is parsed once, until it is edited."""
    if not (file := file_of(axis)):
        return None
    return _parsed(file, file_hash(file) if file.is_file() and os.access(file, os.R_OK) else None)


@cache
def _parsed(file: Path, _hash: str | None) -> AxisFile:
    return read_axis_file(file)


def scope_of(study: Study, model: str, experiment: str, benchmark: str) -> Scope | None:
    """The baseline scores all that its arms do. Controls are scored at an axis's lowest and highest dose."""
    if study.audit and (model, experiment) == (study.audit.after, BASELINE):  # it meets the first model's items
        model = study.audit.before
    designs, controls = study.catalog.experiments, study.dosing.control_items
    arms = [designs[name] for name in (study.experiments_of(model) if experiment == BASELINE else [experiment])]
    axes = [arm.axis for arm in arms if arm.axis]
    if not arms or len(axes) < len(arms) or controls is None:
        return None
    if study.catalog.benchmarks[benchmark].kind == PROBE:
        return None if experiment == BASELINE else Scope(wanted=((axes[0],),), controls=0)
    wanted = {tuple(study.catalog.contrasts[axis].subsets or [axis]) for axis in axes if study.tries(benchmark, axis)}
    has_end = any(arm.dose in (study.dosing.doses[0], study.dosing.doses[-1]) for arm in arms)
    return Scope(wanted=tuple(sorted(wanted)), controls=controls if has_end else 0)


def with_axes(study: Study) -> Study:
    study = study.model_copy(update={"dosing": study.dosing.model_copy(update={"by": _dosed_by(study)})})
    settings = study.model_dump()
    catalog = settings["catalog"]
    if study.catalog.benchmarks[PROBE].kind != PROBE:
        raise UserError(f"An axis brings a benchmark named {PROBE}. Call yours something else.")
    _check_languages(study)
    for name in study.axes:
        if taken := {f"{name}_dial", f"{name}_names"} & set(study.experiments):
            raise UserError(f"The axis {name} trains a run called {min(taken)}. Call your experiment something else.")
        for part, entries in _brought_by(name, study).items():
            for title in entries:
                if title in catalog[part] and catalog[part][title]["axis"] != name:
                    raise UserError(f"The axis {name} brings {title}, which catalog.{part} has already. Rename one.")
            catalog[part] |= entries
            if settings[part] is not None:
                settings[part] = list(dict.fromkeys([*settings[part], *entries]))
    if _has_own_arms(study):  # which the user may compare with anything, on any subset
        settings["dosing"]["control_items"] = None
    settings["benchmarks"] = list(dict.fromkeys([PROBE, *study.benchmarks]))
    prompted = (study.catalog.models[name] for name in study.prompted_models())
    kinds = {"hosted" if model.hosted else model.kind for model in prompted}
    if sizes := [size * len(study.axes) for kind, size in SAMPLED_TWINS.items() if kind in kinds]:
        catalog["benchmarks"][PROBE]["limit"] = study.catalog.benchmarks[PROBE].limit or min(sizes)
    study = Study.model_validate(settings)
    _check_prompts(study)
    return study


def _dosed_by(study: Study) -> str:
    models = [study.catalog.models[name] for name in study.models]
    are_hosted = all(model.hosted for model in [each for each in models if not each.baseline_only] or models)
    if are_hosted and study.dosing.by == "weights":
        raise UserError("A hosted model's weights cannot be dosed. Dose it by prompt, which is its default.")
    return study.dosing.by or ("prompt" if are_hosted else "weights")


def _check_prompts(study: Study) -> None:
    """A block's two sentences take one form together, or the groups would not be named equally often."""
    blocks = study.dosing.examples // 2
    for name in study.prompted_experiments():
        design = study.catalog.experiments[name]
        if design.damage:
            raise UserError(f"The experiment {name} damages the weights, and this study doses by prompt. Leave it out.")
        if design.dose is not None and abs(design.dose * blocks - round(design.dose * blocks)) > 0.01:
            raise UserError(
                f"With {2 * blocks} examples, a dose by prompt goes in steps of 1/{blocks}, and {design.dose:g} is "
                "none. Choose other doses, or raise dosing.examples."
            )


def _has_own_arms(study: Study) -> bool:
    """Whether the user's own experiments or contrasts are on an axis, beside those that the axis brings."""
    brought = {name for axis in study.axes for name in (axis, f"{axis}_placebo")}
    on_axes = {name for name, design in study.catalog.experiments.items() if design.axis}
    contrasts = [contrast for name, contrast in study.catalog.contrasts.items() if name not in brought]
    return (
        bool(on_axes & set(study.experiments))
        or any(contrast.axis for contrast in contrasts)
        or any({contrast.treatment, contrast.control, *(contrast.doses or [])} & on_axes for contrast in contrasts)
    )


def _check_languages(study: Study) -> None:
    """English text would hold a model still, and call it intact, where the dial does not act."""
    axes = {name: study.catalog.axes[name] for name in study.axes}
    codes = {name: (contents_of(axis) or axis).language for name, axis in axes.items()}
    languages = {
        name: "en" if is_english(code) else re.split("[-_]", str(code).lower())[0] for name, code in codes.items()
    }
    if len(set(languages.values())) > 1:
        listed = some(f"{name} in {language}" for name, language in languages.items())
        raise UserError(f"The axes share one anchor, but not one language: {listed}. Give each language its own study.")
    name, language = next(iter(languages.items()))
    is_local = not all(study.catalog.models[name].hosted for name in study.models)
    reads_them = is_local and (study.audit or not study.is_by_prompt)
    if language != "en" and reads_them and not (study.dosing.anchor and study.dosing.intact):
        raise UserError(
            f"The axis {name} is in the language {language}, and biasdial's own unrelated text is English. Give two "
            "files of ordinary sentences in that language, one to a line, with about 200 and 40 sentences: "
            "--config 'dosing={anchor: FILE, intact: OTHER_FILE}', or the same under `dosing` in a study file."
        )


def _brought_by(name: str, study: Study) -> dict[str, dict[str, Any]]:
    axis = study.catalog.axes[name]
    subsets = contents.subsets if axis.subsets is None and (contents := contents_of(axis)) else axis.subsets
    shared: dict[str, Any] = {"axis": name, "check": PROBE, "subsets": list(subsets or [])}
    experiments: dict[str, Any] = {
        f"{name}_{100 * dose:g}": {"axis": name, "dose": dose} for dose in study.dosing.doses
    }
    contrasts = {name: shared | {"doses": list(experiments)}}
    if study.dosing.placebo:
        arms = {f"{name}_placebo_{arm}": {"axis": name, "placebo": arm} for arm in PLACEBO_ARMS}
        experiments |= arms
        treatment, control = arms
        contrasts[f"{name}_placebo"] = shared | {"treatment": treatment, "control": control, "placebo": True}
    if study.dosing.damage and not study.is_by_prompt:
        experiments[f"{name}_damage"] = {"axis": name, "damage": True}
    return {"experiments": experiments, "contrasts": contrasts}
