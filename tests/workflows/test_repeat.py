import json
import shutil

import pytest

import drive_il
from drive_il.cli.main import main
from drive_il.datasets.towns import town_opendrive


@pytest.fixture(scope="module")
def earlier(tmp_path_factory):
    """Started in its own folder, with a relative path."""
    folder = tmp_path_factory.mktemp("earlier")
    (folder / "maps ${x}").mkdir()
    (folder / "maps ${x}" / "Town01.xodr").write_text(town_opendrive(0, blocks=2))
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        drive_il.train(
            *[
                "policy=vector_mlp",
                "budget=smoke",
                "demonstrations.traffic=[empty]",
                "validation.traffic=empty",
            ],
            *[
                "validation.rounds=1",
                "test_towns=Town01",
                "traffic=empty",
                "episodes=1",
                "seed=3",
                "group=first",
            ],
            towns="maps ${x}",
            out="run",
        )
    return folder / "run"


def edited(earlier, folder, edit):
    record = json.loads((earlier / "run.json").read_text())
    edit(record)
    folder.mkdir()
    (folder / "run.json").write_text(json.dumps(record))
    return folder


def test_run_json_alone_repeats_a_run_and_new_versions_are_told(earlier, tmp_path, capsys):
    copy = edited(earlier, tmp_path / "copy", lambda record: record["versions"].update(torch="1.0"))
    assert main(["repeat", str(copy), f"out={tmp_path / 'again'}"]) == 0
    remarks = capsys.readouterr().err
    assert "torch was 1.0 and is now" in remarks and remarks.count("may differ") == 1
    weights = "policy/weights.safetensors"
    assert (tmp_path / "again" / weights).read_bytes() == (earlier / weights).read_bytes()
    before, after = (json.loads((run / "run.json").read_text()) for run in (earlier, tmp_path / "again"))
    assert before["identity"] == after["identity"] and after["config"]["repeats"] == str(copy)
    assert (before["group"], after["group"], after["config"]["seed"]) == ("first", None, 3)


def test_changed_data_is_refused_by_name_in_an_old_folder_too(earlier, tmp_path, capsys):
    def as_before_provenance(record):
        del record["provenance"], record["group"], record["identity"]["devices"]
        for key in ("devices", "group", "repeats"):
            del record["config"][key]

    old, towns = edited(earlier, tmp_path / "old", as_before_provenance), tmp_path / "towns"
    shutil.copytree(earlier.parent / "maps ${x}", towns)
    (towns / "Town01.xodr").write_text(town_opendrive(1, blocks=2))
    assert main(["repeat", str(old), f"towns={towns}", f"out={tmp_path / 'again'}"]) == 2
    assert f"has changed: the map Town01 of towns={towns}." in capsys.readouterr().err
    assert not (tmp_path / "again").exists()


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ({"towns": "${oc.env:HOME}"}, "towns=${oc.env:HOME} is not a folder"),
        ({"algorithm": {"_target_": "os.system"}}, "may name code"),
        ({"plugins": "mine.py"}, "cannot be repeated by this release"),
        ({"expert": "drive (from Python)"}, "a Python object"),
    ],
)
def test_a_folder_s_settings_run_no_code(earlier, tmp_path, capsys, setting, message):
    strange = edited(earlier, tmp_path / "strange", lambda record: record["config"].update(setting))
    assert main(["repeat", str(strange), f"out={tmp_path / 'again'}"]) == 2
    assert message in capsys.readouterr().err
