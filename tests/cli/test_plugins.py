import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from toy_logs import write_files

from drive_il import plugins, registry
from drive_il.cli.main import main
from drive_il.scene.store import SceneStore

MANUAL = (Path(__file__).parents[2] / "docs" / "data.md").read_text()
EXAMPLE = re.search(r"```python\n(# gps\.py.*?)```", MANUAL, re.DOTALL)[1]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setitem(registry._parts, "source", {})
    monkeypatch.setattr(plugins, "_loaded", [])
    monkeypatch.setattr("drive_il.datasets.survey.ADAPTERS", ())
    monkeypatch.chdir(tmp_path)
    drive = "500000 4000000 0 0 10\n500001 4000000 0 0 10\n"
    return write_files(tmp_path, {"gps.py": EXAMPLE, "logs/a.gps": drive, "logs/b.gps": drive})


def python(*arguments, **environment):
    command = [sys.executable, *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=200, env=os.environ | environment)


def test_the_documented_source_works_in_workers(folder):
    assert len(EXAMPLE.splitlines()) < 30
    assert main(["convert", "logs", "plugins=gps.py", "out", "--workers", "2"]) == 0
    scenes = list(SceneStore("out"))
    assert [scene.id for scene in scenes] == ["a", "b"]
    assert (scenes[1].tracks.states[:, 0] + scenes[1].road_map.origin[0]).tolist() == [500000, 500001]


def test_the_documented_source_names_a_bad_file(folder, capsys):
    write_files(folder, {"logs/b.gps": "1 2 3"})
    assert main(["validate", "logs", "--plugins", "gps.py"]) == 2
    assert "b.gps" in capsys.readouterr().out


def test_a_script_without_a_main_guard_sends_its_source_to_workers(folder):
    work = "from drive_il.datasets.conversion import convert\nprint(len(convert('logs', 'out', workers=2)))"
    write_files(folder, {"script.py": f"{EXAMPLE}\n{work}"})
    assert python("script.py").stdout == "2\n"


def test_an_installed_package_s_entry_point_is_loaded(folder):
    metadata = {"METADATA": "Name: gps\nVersion: 1", "entry_points.txt": "[drive_il.plugins]\ngps = gps"}
    write_files(folder / "gps-1.dist-info", metadata)
    code = "import drive_il; print(drive_il.read('logs')[1].source)"
    assert python("-c", code, PYTHONPATH=str(folder)).stdout == "gps\n"


def test_hydra_never_sees_plugins(folder, capsys):
    assert main(["collect", "plugins=gps.py", "out=out", "--config"]) == 0
    assert registry.names("source") == ["gps"] and "gps.py" not in capsys.readouterr().out


@pytest.mark.parametrize(("name", "cause"), [("gone.py", "not a file"), ("bad.py", "cannot be loaded")])
def test_a_bad_plugin_is_one_message(folder, capsys, name, cause):
    write_files(folder, {"bad.py": "def ("})
    assert main(["inspect", "logs", f"plugins={name}"]) == 2
    assert cause in capsys.readouterr().err


def test_a_user_s_part_is_not_displaced_by_ours(folder):
    def mine():
        pass

    registry.register("source", "same")(mine)
    registry.register("source", "same")(SceneStore)
    assert registry.lookup("source", "same") is mine
