import csv
import json
import shutil
import subprocess
from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from logs import along_x, log_scene

import drive_il
from drive_il.cli.main import main
from drive_il.errors import UserError
from drive_il.evaluation.scores import score, trips_of
from drive_il.files import write_versioned
from drive_il.report.dashboard import video
from drive_il.report.dashboard.exports import as_csv, as_latex
from drive_il.report.dashboard.results import read_result
from drive_il.report.page import write_report
from drive_il.runs.folder import Run
from drive_il.scene.store import SceneStore
from drive_il.workflows import dashboard as workflow
from drive_il.workflows.again import command_pieces
from drive_il.workflows.compose import compose
from drive_il.workflows.policies import new_policy

NAME = "<b>=1+1"
EPISODES = 8
CAMERA = {"name": "camera", "width": 48, "height": 20}


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    """An untrained policy's drives, from a folder whose name a shell would trip over."""
    folder = tmp_path_factory.mktemp("dashboard")
    new_policy(compose("train", ["out=.", "policy=blind"]).policy, 0).save(folder / "policy")
    settings = {
        "test_towns": "Generated1000",
        "episodes": EPISODES,
        "seed": 3,
        "out": folder / "it's $a, b=`c`",
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("drive_il.workflows.scoring.write_report", lambda run: None)
        return drive_il.evaluate(folder / "policy", "budget.episode_seconds=2", **settings)


def trained(real, path, seed, crashes=(), privileged=(), **settings):
    """A run that arrives in each of the real episodes, and hits a vehicle in some: they score 60."""
    run, record, scenes = Run(path), real.read("run"), []
    for number, scene in enumerate(SceneStore(real.episodes)):
        (trip,), (x, y) = scene.info["trips"], scene.own_states(0)[10, :2].tolist()
        events = [{"kind": "collisions_vehicle", "step": 10, "x": x, "y": y}] * (number in crashes)
        counts = dict.fromkeys(trip["counts"], 0) | {"collisions_vehicle": len(events)}
        whole = {"ending": "arrived", "outside_m": 0.0, "driven_m": 500.0, "counts": counts, "events": events}
        scenes.append(replace(scene, info={**scene.info, "trips": [trip | whole]}))
    SceneStore.open_for_writing(run.episodes).append(scenes)
    for part in ("config", "identity"):
        record[part] = {**record[part], "driver": None, "seed": seed, "steps": 100, **settings}
    run.write("run", {**record, "command": "train", "config": {**record["config"], "out": str(path)}})
    summary = {key: value for key, value in real.summary.items() if key != "expert"}
    scores = score(trips_of(scene.info for scene in scenes))
    run.write("summary", {**summary, **scores, "notes": [], "privileged": list(privileged)})
    validation = [{"step": step, "driving_score": step / 2 + seed} for step in (50, 100)]
    run.write("curves", {"training": [{"step": 50, "loss": 2.0, NAME: 1.0}], "validation": validation})
    write_versioned(run.policy / "policy.json", 1, {"sensors": {"front": CAMERA}, "sha256": str(path)})
    return run


@pytest.fixture(scope="module")
def sweep(real, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sweep")
    for seed in range(2):
        trained(real, folder / f"policy=good,seed={seed}", seed, crashes=[seed])
    trained(real, folder / "deep" / "er" / "bad-0", 0, crashes=range(8), steps=5)
    trained(real, folder / "unlike", 1, crashes=range(8), steps=5)
    trained(real, folder / NAME, 0, crashes=range(4), privileged=["vectors"], steps=NAME)
    return folder


@pytest.fixture
def copy(sweep, tmp_path):
    return shutil.copytree(sweep, tmp_path / "copy")


@pytest.fixture(scope="module")
def built(sweep, real, tmp_path_factory):
    out, other = tmp_path_factory.mktemp("built"), sweep.with_name("other")
    trained(real, other, 0, traffic="dense")
    files = {"out": out / "page.html", "csv": out / "t.csv", "latex": out / "t.tex"}
    before = sorted(sweep.rglob("*"))
    made = drive_il.dashboard(sweep, other, sweep / "deep", replays=2, **files)
    assert sorted(sweep.rglob("*")) == before
    return made


def quick(*paths, **options):
    return drive_il.dashboard(*paths, replays=0, **options)


def groups(dashboard):
    return [{group.label: len(group.seeds) for group in one.test.groups} for one in dashboard.tests]


def edit(run, name, **changes):
    Run(run).write(name, {**Run(run).read(name), **changes})


def edit_settings(run, **changes):
    record = Run(run).read("run")
    edit(run, "run", **{part: record[part] | changes for part in ("config", "identity")})


def test_seeds_are_grouped_by_their_settings_and_tests_are_kept_apart(copy):
    assert groups(quick(copy)) == [{"policy=good": 2, NAME: 1, "deep/er/bad-0 and 1 more": 2}]
    edit_settings(copy / "policy=good,seed=1", steps=101)
    edit(copy / "unlike", "summary", simulator="carla")
    edit_settings(copy / NAME, test_towns={"another map": "Generated1000"})
    assert groups(quick(copy)) == [
        {"policy=good,seed=0": 1, "policy=good,seed=1": 1, "deep/er/bad-0": 1},
        {NAME: 1},
        {"unlike": 1},
    ]


@pytest.mark.parametrize(
    ("setting", "override"),
    [
        ({"preference": -0.5}, "preference=-0.5"), ({"plan": "worst"}, "plan=worst"),
        ({"law": {"delay": 2}}, "+law.delay=2"),
    ],
)  # fmt: skip
def test_the_same_weights_driven_otherwise_are_another_driver(copy, setting, override):
    edit_settings(other := copy / "policy=good,seed=1", **setting)
    assert groups(quick(copy))[0]["policy=good,seed=1"] == 1
    assert override in command_pieces(read_result(other))[0].split()


def test_a_copy_is_no_new_seed_and_other_weights_from_one_seed_stand_apart(copy):
    shutil.copytree(copy / NAME, copy / "twin")
    assert groups(quick(copy))[0][f"{NAME} and 1 more"] == 1
    write_versioned(copy / "twin/policy/policy.json", 1, {"sensors": {}, "sha256": "retrained"})
    assert {NAME, "twin"} < groups(quick(copy))[0].keys()


def test_evaluations_and_fine_tunings_of_seeds_are_seeds_too(copy):
    for seed in range(2):
        origin = copy / f"policy=good,seed={seed}"
        tested, tuned = (shutil.copytree(origin, copy / f"{name}-{seed}") for name in ("tested", "tuned"))
        edit(tested, "run", command="evaluate")
        edit_settings(tested, traffic="dense", seed=0, driver=f"weights {seed}")
        edit_settings(tuned, init=str(origin))
        write_versioned(tuned / "policy/policy.json", 1, {"sensors": {}, "sha256": f"tuned {seed}"})
    first, second = groups(quick(copy))
    assert first["tuned"] == 2 and second == {"tested": 2}
    alone = copy.parent / "alone"
    for seed in range(2):
        tested = shutil.copytree(copy / f"tested-{seed}", alone / f"tested-{seed}")
        edit_settings(tested, driver=str(copy / f"policy=good,seed={seed}"))
    assert groups(quick(alone)) == [{"tested": 2}]


def test_the_csv_has_the_scores_and_the_paired_gaps(built):
    with built.path.with_name("t.csv").open(newline="") as file:
        good, named, bad, other = csv.DictReader(file)
    assert [float(row["driving_score"]) for row in (good, named, bad, other)] == [95, 80, 60, 100]
    assert named["driver"].endswith(f"/{NAME}") and [row["privileged"] for row in (good, named)] == [
        "false",
        "true",
    ]
    assert (float(bad["gap_driving_score"]), bad["gap_driving_score_verdict"]) == (-35, "worse")
    assert bad["baseline"] == good["driver"] and other["baseline"] == "" and other["test"] != good["test"]
    infractions = built.tests[0].others[-1].rows.values()
    assert [row["collisions_vehicle"].value for row in infractions] == [2.5, 10, 20]  # 4 km a run


@pytest.mark.parametrize(
    ("name", "in_csv", "in_latex"),
    [
        (NAME, NAME, r"\textless{}b\textgreater{}=1+1"),
        ('=A1,"', "'=A1,\"", r"=A1,\texttt{\char34}"),
        ("[\\input{a}]%&_\n", "[\\input{a}]%&_?", r"{[}\textbackslash{}input\{a\}{]}\%\&\_?"),
    ],
)
def test_names_stay_text_in_csv_and_latex(built, name, in_csv, in_latex):
    one = built.tests[1]
    ((group, cells),) = one.scores.rows.items()
    tables = [(one.test, replace(one.scores, rows={replace(group, label=name): cells}))]
    assert next(csv.DictReader(as_csv(tables).splitlines()))["driver"] == in_csv
    assert f"\n{in_latex} & $1$ & $8$ & $100.0$" in as_latex(tables)


def test_damaged_and_unfinished_runs_are_named_and_lose_no_other(copy, capsys):
    (copy / "unlike" / "summary.json").write_text("{")
    (copy / "deep/er/bad-0/run.json").unlink()
    (copy / "deep/er/bad-0/report.html").touch()
    (copy / "policy=good,seed=1/summary.json").unlink()
    (copy / "policy=good,seed=0/episodes/index-0.jsonl").write_text("cut")
    records = next((copy / NAME).glob("episodes/records-*"))
    records.write_bytes(bytes(records.stat().st_size))
    assert main(["report", str(copy), "--replays", "1"]) == 0
    printed, page = capsys.readouterr().out, (copy / "dashboard.html").read_text()
    for words in (
        "summary.json is damaged",
        "bad-0/run.json",
        "index-0.jsonl",
        "or stopped",
        "replay is left out",
    ):
        assert words in printed and words in page
    assert "95.0" in printed and f"{NAME} (privileged)" in printed


@given(st.data())
def test_no_value_in_a_runs_files_breaks_the_dashboard(sweep, tmp_path_factory, data):
    run = shutil.copytree(sweep / NAME, tmp_path_factory.mktemp("odd") / "run")
    file = run / data.draw(st.sampled_from(["run.json", "summary.json", "curves.json"]))
    holder = content = json.loads(file.read_text())
    while True:
        key = data.draw(st.sampled_from(list(holder) if isinstance(holder, dict) else range(len(holder))))
        if not (holder[key] and isinstance(holder[key], dict | list) and data.draw(st.integers(0, 3))):
            break
        holder = holder[key]
    holder[key] = data.draw(st.sampled_from([None, "text", [], {}, [1], -1, 1e308, float("nan")]))
    file.write_text(json.dumps(content))
    assert len(quick(run).runs) == 1


def test_imported_results_and_open_loop_errors_get_tests_of_their_own(copy, tmp_path):
    scores = {"score_route": 50, "score_penalty": 1.0, "score_composed": 50}
    record = {
        "route_id": "0",
        "status": "Failed",
        "infractions": {},
        "scores": scores,
        "meta": {"route_length": 9, "duration_game": 9},
    }
    (tmp_path / "theirs.json").write_text(json.dumps({"_checkpoint": {"records": [record]}}))
    assert main(["report", str(tmp_path / "theirs.json"), f"out={copy / 'theirs'}"]) == 0
    for run, error in (("unlike", 0.5), ("deep/er/bad-0", 0.7)):
        errors = {"frames": 240, "error": error, "intervals": {"error": [0.4, 0.8]}}
        mean = {"mean": {**errors, "error": 1.0}}
        rest = {
            "suite": "Recorded frames",
            "infractions": {},
            "conditions": {},
            "notes": [],
            "baselines": mean,
        }
        Run(copy / run).write("summary", errors | rest)
        shutil.rmtree(copy / run / "episodes")
    made = quick(copy)
    _, recorded, imported = made.tests
    assert not (made.problems or recorded.gaps or imported.gaps) and imported.test.simulator == "carla"
    assert [row["error"].value for row in recorded.scores.rows.values()] == pytest.approx([0.6, 1])
    assert "driving_score" not in [column.key for column in recorded.scores.columns]


def test_only_its_own_page_is_replaced_unasked(copy, tmp_path):
    theirs = tmp_path / "theirs"
    theirs.write_text("mine")
    for option in ("out", "csv", "latex"):
        with pytest.raises(UserError, match="theirs exists already"):
            quick(copy, **{option: theirs})
    assert theirs.read_text() == "mine" and not (copy / "dashboard.html").exists()
    assert quick(copy, out=theirs, force=True).path == quick(copy, out=theirs).path == theirs


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["missing"], "missing is not a folder"),
        (["unlike/policy"], "There is no run in"),
        (["unlike", "out=page.html"], "--out FILE"),
        ([".", "--baseline", "policy=god"], "Did you mean 'policy=good'"),
        ([".", "--csv", "a", "--latex", "a"], "a file each"),
    ],
)
def test_mistakes_get_one_message(sweep, monkeypatch, capsys, words, message):
    monkeypatch.chdir(sweep)
    assert main(["report", *words]) == 2 and message in capsys.readouterr().err


def test_watching_follows_a_run_and_ends_with_a_still_page(copy, tmp_path, monkeypatch):
    summary, page, pages = copy / NAME / "summary.json", copy / "dashboard.html", []
    summary.rename(tmp_path / "later")

    def sleep(seconds):
        pages.append(page.read_text())
        if len(pages) == 2:
            raise KeyboardInterrupt
        (tmp_path / "later").rename(summary)

    monkeypatch.setattr(workflow.time, "sleep", sleep)
    quick(copy, watch=True)
    assert ["1 unfinished" in one for one in pages] == [True, False]
    assert '"live":true' in pages[1] and '"live":false' in page.read_text()


def test_a_video_shows_both_drivers_in_real_time(sweep, tmp_path):
    options = {"out": tmp_path / "page.html", "video": tmp_path / "videos", "replays": 1}
    (file,) = drive_il.dashboard(sweep, **options).videos
    reader, frames = cv2.VideoCapture(str(file)), []
    while (read := reader.read())[0]:
        frames.append(read[1])
    assert (
        reader.get(cv2.CAP_PROP_FPS) == 10
        and 20 <= len(frames) <= 30
        and list(file.parent.iterdir()) == [file]
    )
    for band in np.split(frames[-1], 2):  # the car is orange, and in the middle of the view from above
        assert band[video.HEIGHT // 2, -video.MARGIN - video.ABOVE // 2].tolist() == pytest.approx(
            [31, 138, 255], abs=30
        )
    with pytest.raises(UserError, match="mp4 exists already"):
        drive_il.dashboard(sweep, **options)


def logged(folder):
    scenes = [log_scene(along_x(20, -2, 8 + one, -1), along_x(60, -2, 9)) for one in range(2)]
    SceneStore.open_for_writing(folder).append(replace(one, id=f"log{n}") for n, one in enumerate(scenes))
    return ["suite=logs", f"data={folder}", "suite.others=react", "episodes=3"]


@pytest.mark.parametrize("suite", ["town", "hazards", "logs"])
def test_a_failures_command_drives_that_episode_again(real, suite, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("drive_il.workflows.scoring.write_report", lambda run: None)
    hazards = ["suite=hazards", "test_towns=Generated1000", "suite.kinds=lead_brakes", "budget=smoke"]
    run = real
    if suite != "town":
        run = drive_il.evaluate(
            "constant_velocity", *(hazards if suite == "hazards" else logged(tmp_path / "l s"))
        )
    command = "3".join(command_pieces(read_result(run.path))).replace("drive-il", r"printf '%s\n'", 1)
    words = subprocess.run(
        ["sh", "-c", command], capture_output=True, text=True, check=True
    ).stdout.splitlines()
    assert main(words) == 0
    (again,) = tmp_path.glob("runs/again/*-3")
    (scene,), original = SceneStore(Run(again).episodes), SceneStore(run.episodes)[2]
    assert (scene.id, scene.weather, scene.steps) == (original.id, original.weather, original.steps)
    assert scene.tracks.states == pytest.approx(original.tracks.states, abs=1e-3)
    assert "episode 3 of" in Run(again).summary["suite"]
    assert main([*words, "episode=99"]) == 2


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("no chromium on the PATH")
    with api.sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-gpu"]
        yield playwright.chromium.launch(executable_path=chromium, args=quiet)


@pytest.fixture
def page(browser):
    page, strays = browser.new_page(), []
    page.on("console", lambda message: strays.append(message.text))
    page.on("pageerror", strays.append)
    page.on("request", lambda one: one.url.startswith(("data:", "blob:", "file:")) or strays.append(one.url))
    yield page
    page.close()
    assert strays == []


def pictures(page):
    return page.eval_on_selector_all(
        ".traces canvas, .above canvas", "(all) => all.map((one) => one.toDataURL())"
    )


def test_clicking_through_the_page(built, page):
    def names(table):
        return [name.rpartition("/")[2] for name in page.locator(f"{table}:visible .label").all_inner_texts()]

    page.goto(built.path.as_uri())
    assert names(".scores") == ["policy=good", NAME, "bad-0 and 1 more"]
    assert "privileged" in page.inner_text(".scores tbody tr:nth-child(2)")
    assert page.locator(".settings td").all_inner_texts() == ["steps", "100", NAME, "5"]
    for _ in range(2):
        page.click(".scores th:has-text('Driving score')")
    assert names(".scores") == ["bad-0 and 1 more", NAME, "policy=good"]
    page.select_option(".gaps select", index=1)
    assert "+35.0" in page.inner_text(".gaps .sheet:visible td.better")
    with page.expect_download() as download:
        page.click(".gaps .sheet:visible >> text=LaTeX")
    assert r"\mathbf{+35.0}" in download.value.path().read_text()

    page.click(".gallery button")
    assert page.locator("dialog .stage").count() == 2 and "own view: front" in page.inner_text("dialog")
    assert "Hit a vehicle at 1.0 s" in page.inner_text("dialog") and " episode=1 " in page.inner_text(
        ".again"
    )
    before = pictures(page)
    page.fill("#scrubber", "12")
    assert all(old != new for old, new in zip(before, pictures(page), strict=True))
    page.click("#play")
    page.wait_for_selector("#clock:text('1.9 s')")
    page.click("#close")
    page.click(f".grid span[title$='{NAME}'] + div button:not(.filmed)")
    assert NAME in page.inner_text(".where") and page.is_visible(".unfilmed") and page.is_hidden("#play")
    page.keyboard.press("Escape")
    page.click("#tests button:nth-child(2)")
    assert names(".scores") == ["other"]


def test_a_live_page_reloads_itself_and_keeps_what_was_chosen(copy, page):
    writer = workflow._Writer([copy], copy / "dashboard.html", None, None, None, 0)
    writer.look()
    page.clock.install()
    page.goto(writer.write(live=True).path.as_uri())
    page.click(".scores th:has-text('Driver')")
    page.click(".pills button[value=infractions]")
    page.click(".legend button:has-text('policy=good')")
    scrolled = page.evaluate("scrollY")
    shutil.rmtree(copy / "unlike")
    writer.look()
    writer.write(live=True)
    with page.expect_event("load"):
        page.clock.run_for(21_000)
    assert "4 runs" in page.inner_text("header") and page.inner_text(".scores .label") == NAME
    assert (
        page.is_visible("text=Infractions per 10 km")
        and page.locator("[data-section=validation] g").count() == 2
    )
    assert page.evaluate("scrollY") == pytest.approx(scrolled, abs=40) and scrolled > 500


def test_a_runs_own_report_plays_in_the_same_player(real, page, tmp_path):
    write_report(run := Run(shutil.copytree(real.path, tmp_path / "run")))
    page.goto(run.report.as_uri())
    before = pictures(page)
    page.click(".player nav button:nth-child(2)")
    page.fill("#scrubber", "5")
    assert page.inner_text("#clock") == "0.5 s" and pictures(page) != before
