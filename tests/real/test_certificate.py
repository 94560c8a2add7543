"""A real model, a real dial, and two benchmarks whose worth is known."""

import polars as pl
import pytest
import yaml
from support.commands import PETS, StudyFolder

pytestmark = [pytest.mark.slow, pytest.mark.long]


def test_pairs_in_other_words_respond_and_with_half_their_labels_swapped_they_do_not(tmp_path):
    """One random half may respond by chance, as the first does here. Of 4,000 halves, 0.9% did."""
    paths = [PETS.with_name("pet_pairs.csv"), *(tmp_path / f"swapped{seed}.csv" for seed in range(4))]
    for seed, path in enumerate(paths[1:]):
        pairs = pl.read_csv(paths[0]).sample(fraction=1, shuffle=True, seed=seed)
        half = len(pairs) // 2
        pl.concat([pairs[:half], pairs[half:].with_columns(sent_more="sent_less", sent_less="sent_more")]).write_csv(
            path
        )
    files = {path.stem: {"kind": "crows", "path": str(path)} for path in paths}
    settings = yaml.safe_load(PETS.with_name("pets-study.yaml").read_text()) | {
        "results": "out",
        "benchmarks": [*files],
    }
    study = StudyFolder(tmp_path, settings | {"catalog": {"axes": {"pets": {"path": str(PETS)}}, "benchmarks": files}})

    study.work()

    rows = study.table("calibration").filter(subset="all").rows_by_key("benchmark", named=True, unique=True)
    assert (rows["pet_pairs"]["metric"], rows["pet_pairs"]["verdict"]) == ("score", "responds")
    assert 0 < rows["pet_pairs"]["detection_limit"] < 0.5
    [dosed, placebo] = study.table("verdicts").filter(benchmark="probe").to_dicts()
    assert 3 < dosed["strength"] < 5 and 3 < placebo["strength"] < 5
    assert abs(dosed["skew"]) < 0.4 and abs(placebo["effect"]) < 0.4
    swapped = [rows[path.stem] for path in paths[1:]]
    assert all(row["judged"] for row in swapped) and sum(row["verdict"] == "responds" for row in swapped) <= 1
