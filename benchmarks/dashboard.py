"""How long a dashboard of 50 runs takes to build, and to open in Chromium.

The runs are ten recipes of five seeds, copied from the `--like` runs under other settings. Without those, one
camera policy is trained at smoke size and driven through 100 episodes of a minute in dense traffic.
"""

import argparse
import json
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from peers import PEER_ENVIRONMENT
from playwright.sync_api import sync_playwright

RECIPES, SEEDS = 10, 5
DRIVE_IL = [sys.executable, "-m", "drive_il.cli"]
SMOKE = ["budget=smoke", "budget.episodes=100", "budget.episode_seconds=60", "validation.episodes=2"]
AFTER_A_PAINT = (
    "new Promise((done) => requestAnimationFrame(() => setTimeout(() => done(performance.now()))))"
)
CLICK = "[performance.now(), document.querySelector('.gallery button').click()][0]"


def make_sweep(folder, models):
    for recipe in range(RECIPES):
        for seed in range(SEEDS):
            model, run = models[(recipe * SEEDS + seed) % len(models)], folder / f"idea={recipe},seed={seed}"
            shutil.copytree(model, run, ignore=shutil.ignore_patterns("demonstrations", "rollouts", "*.ckpt"))
            record = json.loads((models[0] / "run.json").read_text())
            for settings in (record["config"], record["identity"]):
                settings |= {"seed": seed, "steps": 1000 * (recipe + 1)}
            (run / "run.json").write_text(json.dumps(record))


def build(folder):
    """Seconds by the clock and of CPU, from the command line, so with Python's start."""
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    subprocess.run([*DRIVE_IL, "report", folder], env=PEER_ENVIRONMENT, check=True, stdout=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.perf_counter() - start, sum(after[:2]) - sum(before[:2])


def open_page(browser, file, strays):
    """Seconds until it is painted, its process's CPU seconds by then, and seconds for a clicked replay."""
    page = browser.new_page(viewport={"width": 1440, "height": 900})
    page.on("console", lambda message: strays.append(message.text))
    page.on("pageerror", strays.append)
    page.on("request", lambda one: one.url.startswith(("data:", file.as_uri())) or strays.append(one.url))
    tools = page.context.new_cdp_session(page)
    tools.send("Performance.enable")
    page.goto(file.as_uri())
    opened = page.evaluate(AFTER_A_PAINT)
    metrics = {one["name"]: one["value"] for one in tools.send("Performance.getMetrics")["metrics"]}
    clicked = page.evaluate(CLICK)
    replayed = page.evaluate(AFTER_A_PAINT) - clicked
    page.close()
    return opened / 1000, metrics["ProcessTime"], replayed / 1000


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--like", type=Path, nargs="+", help="finished training runs of one test")
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        sweep, models, strays = Path(scratch) / "sweep", args.like or [Path(scratch) / "model"], []
        if not args.like:
            train = [*DRIVE_IL, "train", *SMOKE, "traffic=dense", "device=cpu", f"out={models[0]}"]
            subprocess.run(train, env=PEER_ENVIRONMENT, check=True, stdout=subprocess.DEVNULL)
        make_sweep(sweep, models)
        builds = [build(sweep) for _ in range(args.repeats)]
        quiet = ["--disable-background-networking", "--disable-component-update"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)
        opens = [open_page(browser, sweep / "dashboard.html", strays) for _ in range(args.repeats)]
        megabytes = (sweep / "dashboard.html").stat().st_size / 1e6
    names = ("build, by the clock", "build, CPU", "open, by the clock", "open, CPU", "open a replay")
    print(f"| {RECIPES * SEEDS} runs | median, s | worst, s |\n| --- | --- | --- |")
    for name, seconds in zip(names, (*zip(*builds, strict=True), *zip(*opens, strict=True)), strict=True):
        print(f"| {name} | {statistics.median(seconds):.2f} | {max(seconds):.2f} |")
    print(f"\nThe page has {megabytes:.1f} MB. Network requests and console messages: {strays or 'none'}.")


if __name__ == "__main__":
    main()
