"""Sweeps and several devices, from the command line: the checks that take too long for the tests.

python benchmarks/scaling.py FOLDER [answers | sweep | stops | cold | score ...] [overrides for score]
"""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
from peers import PEER_ENVIRONMENT

from drive_il.datasets.towns import town_opendrive

COMMAND = [sys.executable, "-m", "drive_il.cli"]
MISTAKES = (
    "train stepz=1",
    "train experiment=town_cb",
    "train policy=cilrs policy.encoder.parts.front.name=tim",
    "train +policy.head.hiden=3",
    "train -m policy=cil_branched,cil_input,cnn_lsmt seed=0,1,2",
    "evaluate driver=expret",
)


def start(*words, **environment):
    return psutil.Popen(
        [*COMMAND, *map(str, words)], env=PEER_ENVIRONMENT | environment, start_new_session=True
    )


def wait_until(condition, process):
    while not condition():
        assert process.poll() is None, "the command ended too soon"
        time.sleep(0.05)


def small_training(folder):
    (folder / "Town01.xodr").write_text(town_opendrive(0, blocks=2))
    settings = (
        "experiment=vector_dagger budget=smoke budget.steps=300 sampling.batch_size=64 devices=2 device=cpu "
        "test_towns=Town01 traffic=empty validation.traffic=empty episodes=1"
    )
    return ["train", *settings.split(), f"towns={folder}"]


def weights(run):
    return (run / "policy" / "weights.safetensors").read_bytes()


def answers(folder):
    """The best of three, in seconds."""
    for words in ("--help", *MISTAKES):
        command, times = [*COMMAND, *words.split(), f"out={folder / 'none'}"], []
        for _ in range(3):
            began, before = time.perf_counter(), sum(os.times()[2:4])
            subprocess.run(command, capture_output=True)
            times.append((time.perf_counter() - began, sum(os.times()[2:4]) - before))
        yield words, "{:.2f} s, {:.2f} s of CPU".format(*np.min(times, axis=0))


def sweep(folder):
    """Two jobs of two ranks under submitit's local executor. One is pre-empted after its first round."""
    out = folder / "sweep, a=b"
    # `device` changes no result, so the job that is left alone shows what the other must end with.
    words = [*small_training(folder), "-m", "device=cpu,auto", "hydra/launcher=submitit_local", f"out={out}"]
    process, victim = start(*words), out / "device=cpu"
    wait_until((victim / "last.ckpt").exists, process)
    job = next(
        child
        for child in process.children(recursive=True)
        if any(file.path == str(victim / ".lock") for file in child.open_files())
    )
    ranks = [job, *job.children()]
    job.parent().send_signal(signal.SIGUSR2)
    yield "sweep: exit status", process.wait()
    yield "sweep: ranks left of the pre-empted job", sum(rank.is_running() for rank in ranks)
    logs = "".join(path.read_text() for path in out.rglob("*.out"))
    yield "sweep: jobs requeued", logs.count("Requeued job")
    yield "sweep: same weights as without pre-emption", weights(victim) == weights(out / "device=auto")


def stops(folder):
    """One run of two ranks is stopped in each way, and then finished."""
    out = folder / "stopped"
    words = [*small_training(folder), f"out={out}"]
    ways = {
        "Ctrl-C": (out / "demonstrations", lambda first, second: os.killpg(first.pid, signal.SIGINT)),
        "rank 1 killed": (out / "last.ckpt", lambda first, second: second.kill()),
        "rank 0 killed": (out / "rollouts" / "manifest.json", lambda first, second: first.kill()),
    }
    for name, (sign, stop) in ways.items():
        process = start(*words)
        wait_until(lambda: sign.exists() and process.children() and process.net_connections(), process)  # noqa: B023
        (second,) = process.children()
        stop(process, second)
        status = process.wait()
        time.sleep(1)
        left = second.is_running() and second.status() != psutil.STATUS_ZOMBIE
        yield f"{name}: exit status, ranks left", f"{int(status)}, {int(left)}"
    yield "then the same command: exit status", start(*words).wait()


def cold(folder):
    """Three jobs start at once on an empty kernel cache. Linux only."""
    cache, out = folder / "cache", folder / "cold"
    words = ["evaluate", "-m", "driver=expert", "seed=0,1,2", "budget=smoke", "device=cpu", f"out={out}"]
    launcher = ["hydra/launcher=joblib", "hydra.launcher.n_jobs=3"]
    yield (
        "cold: exit status",
        start(*words, *launcher, XDG_CACHE_HOME=str(cache), NUMBA_DEBUG_CACHE="1").wait(),
    )
    lines = [line for log in out.glob(".logs/*.log") for line in log.read_text().splitlines()]
    saved = [line for line in lines if "data saved to" in line]
    yield "cold: compiled, compiled twice", f"{len(saved)}, {len(saved) - len(set(saved))}"
    yield "cold: loaded from the cache", sum("data loaded from" in line for line in lines)


def score(folder):
    """The driving score of vector_dagger with one process and with two, on the same 100 episodes."""
    out = folder / "score"
    words = ["train", "-m", "experiment=vector_dagger", "devices=1,2", "seed=0,1,2", "device=cpu"]
    assert start(*words, *(word for word in sys.argv[2:] if "=" in word), f"out={out}").wait() == 0
    for path in sorted(out.glob("*/summary.json")):
        summary = json.loads(path.read_text())
        low, high = summary["intervals"]["driving_score"]
        yield f"score: {path.parent.name}", f"{summary['driving_score']:.1f} ({low:.0f}–{high:.0f})"


if __name__ == "__main__":
    folder, checks = Path(sys.argv[1]).resolve(), (answers, sweep, stops, cold, score)
    folder.mkdir(parents=True, exist_ok=True)
    rows = [
        row
        for check in checks
        if check.__name__ in (sys.argv[2:] or [check.__name__])
        for row in check(folder)
    ]
    print(
        "\n| check | result |\n| --- | --- |", *(f"| {name} | {result} |" for name, result in rows), sep="\n"
    )
