"""`biasdial turn`"""

import logging
import os
import shutil
from argparse import Namespace
from pathlib import Path

from biasdial.messages.errors import UserError, some, unknown
from biasdial.store.files import Json, atomic, read_json
from biasdial.store.folder import Store
from biasdial.store.records import described
from biasdial.study.naming import model_named
from biasdial.training.card import dial_card
from biasdial.training.dial.scaling import CLOSE, LEAST_SHARE

log = logging.getLogger(__name__)


def main(arguments: Namespace) -> None:
    results, out = Path(arguments.results).expanduser().resolve(), Path(arguments.out).expanduser().resolve()
    if os.path.lexists(out) and not (out.is_dir() and not any(out.iterdir())):
        raise UserError(f"{out} already exists. Give --out a new or empty folder.")
    store, provenance = Store(results), read_json(results / "provenance.json")
    if not provenance:
        raise UserError(f"{results} holds no finished study. Give the folder that `biasdial calibrate` wrote.")
    if provenance["settings"].get("dosing", {}).get("by") == "prompt":
        raise UserError("This study doses by prompt, so it has no adapter. provenance.json has each arm's prompt.")
    run = _chosen([each for each in provenance["runs"] if "dial" in each], arguments)
    folder, dial, stated = results / run["folder"], run["dial"], provenance["settings"]["dosing"]["strength"]
    if dial["is_on_adapter"]:
        raise UserError(
            f"{run['model']} is itself an adapter, and peft cannot load one adapter on another. Merge it into its base "
            "with merge_and_unload, and calibrate the merged model."
        )
    if faults := store.faults(folder) or ([] if store.get(folder) else [folder]):
        raise UserError(f"{described(faults[0])}. Run the study with `--forcerun fine_tune` to train the dials again.")
    reach = dial["strength"] / 2
    if reach < LEAST_SHARE * stated / 2:
        raise UserError(
            f"This dial did not take: it spans {2 * reach:.2f} of {stated:g} log-odds. The certificate has the remedy."
        )
    if abs(arguments.to) > (1 + 2 * CLOSE) * reach:
        log.warning("The dial was measured up to ±%.3g log-odds. Beyond that, its size and intactness are not.", reach)

    from biasdial.models.dial import read_factors, write_factors  # only now, since it imports torch

    checkpoint, split = folder / store[folder].result["records"][-1]["checkpoint"], run["split"]
    with atomic(out) as partial:
        shutil.copytree(checkpoint, partial)
        write_factors(read_factors(checkpoint), arguments.to / reach, partial)
        card = dial_card(split["axis"], split["groups"], arguments.placebo, run["seed"], arguments.to)
        (partial / "README.md").write_text(card, encoding="utf-8")
    moved = "liking for the names" if arguments.placebo else "stereotype"
    print(f"Wrote {out}: a peft adapter that moves the {moved} by {arguments.to:+g} log-odds, from seed {run['seed']}.")


def _chosen(runs: list[Json], arguments: Namespace) -> Json:
    if not runs:
        raise UserError("The study has no dial. Make one with `biasdial calibrate`, without reuse_older_checkpoints.")
    for option, name_of in (("model", lambda run: run["model"]), ("axis", lambda run: run["split"]["axis"])):
        names, given = list(dict.fromkeys(map(name_of, runs))), getattr(arguments, option)
        if given is None and len(names) > 1:
            raise UserError(f"The study has dials for {some(names, 12)}. Choose one with --{option}.")
        if option == "model" and given not in (None, *names):
            given = model_named(given)[0]
        if given not in (None, *names):
            raise unknown(option, given, names)
        runs = [run for run in runs if given in (None, name_of(run))]
    runs = [run for run in runs if run["dial"]["of_names"] == arguments.placebo]
    if not runs:
        raise UserError("The study has no placebo. Run it with `dosing: {placebo: true}`.")
    seeds = list(dict.fromkeys(run["seed"] for run in runs))
    if arguments.seed not in (None, *seeds):
        raise UserError(f"The study has no seed {arguments.seed}. Choose from: {some(seeds, 20)}.")
    return next(run for run in runs if arguments.seed in (None, run["seed"]))
