"""The manual's commands are run as they stand, at the smallest size, and its links lead somewhere."""

import re
import shlex
from pathlib import Path

import pytest
from followers import follower_store

from drive_il.cli.main import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# In this order, since later pages use the runs of earlier ones.
RUN = ("tutorial", "README", "dashboard", "dagger", "logs", "gail", "realism", "irl", "logging")
SMALL = [
    "budget=smoke", "budget.hours=0.005", "budget.steps=2", "budget.episodes=1", "budget.rounds=2",
    "budget.episode_seconds=1", "device=cpu", "test_towns=Generated0",
]  # fmt: skip
SMALL_TRAINING = ["train_towns=Generated0", "sampling.batch_size=8", "demonstrations.seconds=2"]


def commands_in(page):
    blocks = re.findall(r"```sh\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)
    lines = "".join(blocks).replace("\\\n", "").splitlines()
    # Patterns have brackets or capitals. The examples with plugins have tests of their own.
    return [
        shlex.split(line, comments=True)[1:]
        for line in lines
        if line.startswith("drive-il ") and not re.search(r" \[|DIR|plugins=", line)
    ]


def test_the_commands_run(tmp_path, monkeypatch, no_plugins):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("WANDB_DATA_DIR", str(tmp_path))
    logs, done = follower_store(tmp_path / "logs", scenes=5, seconds=12), {}
    for name in RUN:
        for words in commands_in(next(page for page in PAGES if page.stem == name)):
            if "--watch" in words or any(word.startswith("mix=") for word in words):
                continue
            words = [re.sub(r"^data=(?!runs).*", f"data={logs}", word) for word in words]
            words = [re.sub(r"(?<==)[\w,]+,", "", word) for word in words]  # one job of a sweep
            words = [word for word in words if word != "towns=path/to/towns"]
            out = next((word[4:] for word in words if word.startswith("out=")), None)
            recipe = [word for word in words if not word.startswith("logger")]
            if done.get(out, recipe) != recipe:  # another page's run of that name
                Path(out).rename(f"{out}-{name}")
            done |= {out: recipe} if out else {}
            small = {"train": SMALL + SMALL_TRAINING, "evaluate": SMALL}.get(words[0], [])
            assert main([*words, *small]) == 0, words
    assert len(done) >= 15 and "sweep/seed=2" in Path("scores.tex").read_text()


@pytest.mark.parametrize("page", [page for page in PAGES if page.stem not in RUN], ids=lambda page: page.stem)
def test_the_commands_that_need_a_server_a_cluster_or_a_gpu_at_least_compose(page):
    for words in commands_in(page):
        if words[0] in ("train", "evaluate", "collect") and not re.search(r"\.yaml|init=", "".join(words)):
            assert main([*words, "--config"]) == 0, words


def test_every_link_leads_to_a_file_and_a_heading():
    for page in PAGES:
        for link in re.findall(r"\]\((?!http)([^)]+)\)", page.read_text(encoding="utf-8")):
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            assert target.exists(), (page.name, link)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
                anchors = [re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings]
                assert anchor in anchors, (page.name, link)
