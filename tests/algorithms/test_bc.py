import signal

import pytest
from driving import town

import drive_il
from drive_il.algorithms.bc import BehaviourCloning
from drive_il.evaluation.scores import mean_interval, trips_of
from drive_il.scene.store import SceneStore

SMALL = {
    "train_towns": ["Generated0", "Generated1"],
    "test_towns": "Generated2",
    "weather": "train",
    "traffic": "empty",
    "demonstrations": {"traffic": ["empty"]},
    "policy": {"sensors": {"front": {"width": 80, "height": 32}}},
    "sampling": {"batch_size": 64},
    "device": "cpu",
}


def test_cloning_drives_further_than_blind_in_an_unseen_town(tmp_path):
    settings = {**SMALL, "hours": 2, "steps": 900, "episodes": 16, "budget": {"episode_seconds": 80}}
    settings["validation"] = {"rounds": 1, "episodes": 1}
    seeing = drive_il.train(out=tmp_path / "seeing", **settings)
    del settings["policy"]
    blind = drive_il.train(experiment="blind", out=tmp_path / "blind", data=seeing.demonstrations, **settings)
    trips = [trips_of(entry.info for entry in SceneStore(run.episodes).entries) for run in (seeing, blind)]
    gains = [a.driving_score - b.driving_score for a, b in zip(*trips, strict=True)]
    assert town(2).name in seeing.summary["suite"]
    assert mean_interval(gains)[0] > 5


@pytest.mark.parametrize(
    ("sent", "raised"), [(signal.SIGINT, KeyboardInterrupt), (signal.SIGTERM, SystemExit)]
)
def test_an_interrupted_run_ends_with_the_weights_of_an_undisturbed_one(tmp_path, monkeypatch, sent, raised):
    settings, handler = {**SMALL, "budget": "smoke", "train_towns": "Generated0"}, signal.getsignal(sent)
    whole = drive_il.train(out=tmp_path / "whole", **settings)
    step, taken = BehaviourCloning.training_step, []

    def failing_once(self, batch):
        taken.append(self.global_step)
        if len(taken) == 7:
            signal.raise_signal(sent)
        return step(self, batch)

    monkeypatch.setattr(BehaviourCloning, "training_step", failing_once)
    with pytest.raises(raised) as caught:
        drive_il.train(out=tmp_path / "cut", **settings)
    assert getattr(caught.value, "code", 143) == 143 and signal.getsignal(sent) == handler
    resumed = drive_il.train(out=tmp_path / "cut", **settings)
    assert taken == [*range(7), *range(4, 12)]
    assert drive_il.load_policy(resumed.path).fingerprint() == drive_il.load_policy(whole.path).fingerprint()
    assert resumed.read("curves") == whole.read("curves")
