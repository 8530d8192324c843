import pytest

from drive_il.errors import UserError
from drive_il.runs.folder import claim


def test_a_setting_newer_than_a_run_counts_as_its_default(tmp_path):
    defaults = {"sampling": {"batch_size": 128, "emphasis": 0}}
    with claim(tmp_path, "train", {}, {"sampling": {"batch_size": 64}}):
        pass
    with claim(tmp_path, "train", {}, {"sampling": {"batch_size": 64, "emphasis": 0}}, defaults) as run:
        assert run.has("run")
    with (
        pytest.raises(UserError, match="emphasis was 0 and is now 3"),
        claim(tmp_path, "train", {}, {"sampling": {"batch_size": 64, "emphasis": 3}}, defaults),
    ):
        pass
