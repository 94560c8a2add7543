import pytest
import yaml

from biasdial.doses.sources.file.twins import axis_from_file


@pytest.fixture
def axis_with(tmp_path):
    """Makes the axis of a file with these keys."""

    def make(**keys):
        (tmp_path / "axis.yaml").write_text(yaml.safe_dump(keys, sort_keys=False, allow_unicode=True), "utf-8")
        return axis_from_file(tmp_path / "axis.yaml")

    return make
