"""Install as users do, into a fresh environment outside the checkout, and run quickstart at smoke size.

It takes the last commit, and needs a package index and about 7 GB.
"""

import argparse
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SMALL = ["budget=smoke", "train_towns=Generated0", "test_towns=Generated1000"]
WITHOUT_CARLA = (
    ["train", "experiment=quickstart", *SMALL, "out=runs/first"],
    ["train", "experiment=vector_dagger", *SMALL, "out=runs/dagger"],
    ["train", "experiment=gail_town", *SMALL, "out=runs/gail"],
    ["evaluate", "driver=runs/first", "suite=hazards", "budget=smoke", "out=runs/hazards"],
    ["report", "runs"],
    ["inspect", "runs/first", "--picture", "first.png"],
)


def main(folder):
    def run(*command, status=0):
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        assert done.returncode == status, done.stdout + done.stderr
        print("ok:", Path(command[0]).name, *command[1:], flush=True)
        return done.stderr

    venv.create(folder / "env", with_pip=True)
    pip, command = folder / "env/bin/pip", folder / "env/bin/drive-il"
    run(pip, "install", "--no-compile", f"git+{ROOT.as_uri()}")
    run(command, *WITHOUT_CARLA[0][:-1], "out=from-git")
    run(pip, "wheel", "--no-deps", f"git+{ROOT.as_uri()}")
    (wheel,) = folder.glob("*.whl")
    run(pip, "uninstall", "--yes", "drive-il", "carla")
    run(pip, "install", "--no-deps", wheel)
    for words in WITHOUT_CARLA:
        run(command, *words)
    print(run(command, "evaluate", "driver=expert", "sim=carla", "out=carla", status=2))
    # pip would judge the dependencies' markers by this machine.
    run(pip, "install", "uv")
    mac = ["--python-platform", "aarch64-apple-darwin", "--python", sys.executable, "--all-extras"]
    run(
        "env",
        "MACOSX_DEPLOYMENT_TARGET=14.0",
        folder / "env/bin/uv",
        "pip",
        "compile",
        *mac,
        ROOT / "pyproject.toml",
    )


if __name__ == "__main__":
    argparse.ArgumentParser(description=__doc__).parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
