"""Every kernel compiles for CUDA; where there is a GPU, it agrees with the CPU."""

import functools
import importlib
import pkgutil
from types import SimpleNamespace

import numba
import numpy as np
import pytest
import torch
from driving import CAMERA, logged, started, town
from logs import along_x, drive_log, log_scene, seat_first

import drive_il
from drive_il.calibration.laws import Fitter
from drive_il.calibration.neighbourhood import neighbours_of
from drive_il.calibration.pairs import Pairs
from drive_il.compute.device import CPU
from drive_il.compute.kernel import Kernel
from drive_il.drivers.foresight import waypoints_of
from drive_il.evaluation.hazards import hazard_episodes
from drive_il.evaluation.scores import score, trips_of
from drive_il.evaluation.suites import Purpose
from drive_il.sensors.rig import Rig
from drive_il.sim.driver import ConstantVelocity, Expert
from drive_il.sim.embedded.simulator import EmbeddedSimulator
from drive_il.sim.future import Future  # noqa: F401  (it registers itself)
from drive_il.sim.logs.demonstrations import demonstrate
from drive_il.sim.logs.simulator import LogSimulator
from drive_il.sim.mpc import MpcTeacher
from drive_il.sim.play import play
from drive_il.sim.protocol import Episode
from drive_il.sim.replay import VIEW, Replay
from drive_il.sim.teachers import Taught
from drive_il.sim.traffic.simulator import WithTraffic

CUDA = torch.device("cuda")
SENSORS = {
    "rgb": CAMERA,
    "semantic": {**CAMERA, "mode": "semantic"},
    "depth": {**CAMERA, "mode": "depth"},
    "boxes": {"name": "boxes", "camera": CAMERA},
    "guided": {"name": "birdseye", "route": True, "past": 2},
    "route_plan": {"name": "route_plan"},
    **{name: {"name": name} for name in ("birdseye", "leader", "vectors", "route", "speed", "command")},
    **{name: {"name": name} for name in ("lane", "beams", "neighbours", "scan")},
}
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")


def observe_replay(scenes, device, count=16):
    replay, views = Replay(scenes, count, device), np.zeros(count, VIEW)
    views["moment"] = np.linspace(0, len(replay.moments) - 1, count)
    views["left"], views["appearance"] = 0.3, np.arange(count)
    replay.show(views)
    seen, label = Rig(SENSORS).observe(replay.world, augment=True), replay.labels
    ahead = Rig({"future": {"name": "future", "points": 2, "stride": 3}}).observe(replay.world)
    seen["future"] = ahead["future"].nan_to_num()
    waypoints = waypoints_of(label["action"], label["path"], label["pace"], seen["speed"][:, 0], 4, 5)
    return {**seen, "label": label["action"], "waypoints": waypoints}


def test_every_kernel_compiles_for_cuda(monkeypatch):
    pytest.importorskip("numba_cuda", reason="the cuda extra is not installed")
    from numba import cuda

    launched, run = {}, Kernel.run

    def note(self, count, device, args, item_us):
        launched[self] = args
        run(self, count, device, args, item_us)

    monkeypatch.setattr(Kernel, "run", note)
    observe_replay(play(EmbeddedSimulator, Expert(), [Episode(town(0), 0, 5, 5, step_limit=20)]), CPU)
    play(EmbeddedSimulator, Taught(MpcTeacher()), [Episode(town(0), 0, step_limit=2)])
    hazard = hazard_episodes([town(0)], 1, Purpose.VALIDATION, 0, "train")
    started(*hazard).step(torch.zeros(1, 2))
    log = log_scene(along_x(0, -2, 10))
    drive_log(Expert(), log)
    demonstrate(log)
    neighbours_of(np.zeros((2, 4)), np.ones(2), np.zeros(2, int))
    Fitter("idm").errors(Pairs.of([np.ones((2, 5))], ["one"]), np.zeros(5))
    for make, episode in ((EmbeddedSimulator, Episode(town(0), 0, 2)), (LogSimulator, seat_first(log))):
        simulator = WithTraffic(make([episode]), [episode], ConstantVelocity())
        simulator.reset([episode])
        simulator.step(torch.zeros(1, 2))
    names = [module.name for module in pkgutil.walk_packages(drive_il.__path__, "drive_il.")]
    scripts = ("__main__", "leaderboard_agent")  # the latter needs CARLA's evaluator
    modules = [importlib.import_module(name) for name in names if not name.endswith(scripts)]
    assert set(launched) == {
        value for module in modules for value in vars(module).values() if isinstance(value, Kernel)
    }

    monkeypatch.setattr(
        "numba.cuda.dispatcher.get_current_device", lambda: SimpleNamespace(compute_capability=(9, 0))
    )
    for kernel, args in launched.items():
        ptx, _ = cuda.compile_ptx(kernel.cuda.py_func, (numba.int64, numba.typeof(args)), cc=(9, 0))
        assert ".target sm_90" in ptx, kernel.name


@needs_gpu
def test_traffic_agrees_with_the_cpu():
    episodes = [Episode(town(seed), seed, 100, 200, seats=3, log=logged(0, 0, 2)) for seed in range(3)]
    positions = []
    for device in (CPU, CUDA):
        simulator = started(*episodes, device=device)
        for _ in range(100):
            simulator.step(simulator.labels["action"])
        positions.append(torch.stack([simulator.world.bodies[axis] for axis in "xy"], dim=-1).cpu())
    # Rounding can tip a decision, after which that car and its followers part ways.
    assert ((positions[0] - positions[1]).norm(dim=-1) < 0.05).float().mean() > 0.98


@needs_gpu
def test_sensors_and_labels_agree_with_the_cpu():
    scenes = play(EmbeddedSimulator, Expert(), [Episode(town(0), 0, 100, 200, seats=4, step_limit=200)])
    on_cpu, on_gpu = observe_replay(scenes, CPU), observe_replay(scenes, CUDA)
    for name, expected in on_cpu.items():
        tolerance = 2 if name in ("rgb", "guided", "route_plan") else 1e-2
        assert (
            torch.isclose(on_gpu[name].cpu().float(), expected.float(), 1e-3, tolerance).float().mean() > 0.99
        ), name


@needs_gpu
def test_a_log_plays_as_on_the_cpu():
    scene = log_scene(along_x(60, -2, 10, -2), along_x(45, -2, 10, -1.5), along_x(30, 2, 8))
    episodes = [seat_first(scene, reacting=True)]
    on_cpu, on_gpu = (
        play(functools.partial(LogSimulator, device=device), Expert(), episodes)[0] for device in (CPU, CUDA)
    )
    assert on_gpu.tracks.states == pytest.approx(on_cpu.tracks.states, abs=0.01)


@needs_gpu
def test_the_planner_drives_on_a_gpu():
    episodes = [Episode(town(1), seed, 20, 50) for seed in range(32)]
    scenes = play(lambda batch: EmbeddedSimulator(batch, CUDA), Taught(MpcTeacher()), episodes)
    assert score(trips_of(scene.info for scene in scenes))["success_rate"] >= 0.9


@needs_gpu
def test_the_expert_drives_on_a_gpu():
    episodes = [Episode(town(1), seed, 100, 200) for seed in range(32)]
    scenes = play(lambda batch: EmbeddedSimulator(batch, CUDA), Expert(), episodes)
    assert score(trips_of(scene.info for scene in scenes))["driving_score"] > 97


@needs_gpu
def test_a_policy_trained_on_a_gpu_drives_on_the_cpu(tmp_path):
    run = drive_il.train(budget="smoke", device="cuda", out=tmp_path / "gpu")
    again = drive_il.evaluate(run.path, budget="smoke", device="cpu", out=tmp_path / "cpu")
    assert again.summary["route_completion"] == pytest.approx(run.summary["route_completion"], abs=0.01)
