import math
import re
import shlex
from pathlib import Path

import pytest
import torch
from followers import follower_store
from torch import nn

import drive_il
from drive_il import registry
from drive_il.algorithms.gail import Gail
from drive_il.cli.main import main
from drive_il.errors import UserError
from drive_il.models.discriminators import Airl, Discriminator, Moves, Wasserstein
from drive_il.report.diagnosis import diagnose
from drive_il.runs.folder import Run
from drive_il.workflows.driving import DrivingCourse

SMALL = [
    "device=cpu", "steps=2", "sampling.batch_size=8", "validation.rounds=1", "validation.episodes=1",
    "episodes=2", "algorithm.judging.steps=2", "algorithm.judging.batch_size=128", "algorithm.critic.steps=4",
]  # fmt: skip
BRIEF = ["algorithm.iterations=2", "algorithm.drives=4", "algorithm.seconds=2"]
FROM_SCRATCH = [
    "experiment=gail_ngsim", "policy=kuefler", "algorithm.start=scratch", "algorithm.drives=96",
    "algorithm.seconds=3", "algorithm.update.learning_rate=0.004", "algorithm.update.minibatches=3",
]  # fmt: skip


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return follower_store(tmp_path_factory.mktemp("followers"), scenes=10)


@pytest.fixture
def learn(data, tmp_path, monkeypatch):
    monkeypatch.setattr(DrivingCourse, "test", lambda course, run: None)
    return lambda name, *overrides: drive_il.train(*SMALL, f"data={data}", *overrides, out=tmp_path / name)


class Clueless(nn.Module):
    def __init__(self, features, discount, hidden, noise):
        super().__init__()
        self.level, self.unused = hidden[0], nn.Parameter(torch.zeros(()))

    def forward(self, moves):
        return torch.full((len(moves.state),), float(self.level))

    def loss(self, shown, own):
        return 0 * self.unused


def acceleration(policy, closing, **more):
    beams = torch.cat([torch.full((1, 20), 80.0), torch.zeros(1, 20)], dim=1)
    beams[0, 0], beams[0, 20] = 14, -closing
    lane = torch.tensor([[0, 0, 10, 4.5, 1.8, 0, 1.8, 1.8, 1.8, 1.8, 150, 0, 0]])
    seen = {"beams": beams, "lane": lane, "speed": lane[:, 2:3], "command": torch.zeros(1, dtype=int)}
    return policy(seen | {name: torch.tensor([values]) for name, values in more.items()})[0][0, 0].item()


def test_it_learns_to_follow_from_scratch(learn):
    policy = drive_il.load_policy(learn("run", *FROM_SCRATCH, "algorithm.iterations=24"))
    # Here IDM gives -2.3 m/s² when closing at 3 m/s, and 1.3 when falling back.
    assert acceleration(policy, 3) < -0.3 and acceleration(policy, -3) > 0.3


def test_a_discriminator_that_knows_nothing_teaches_nothing_whatever_its_sign(learn, monkeypatch):
    monkeypatch.setitem(registry._parts["discriminator"], "clueless", Clueless)
    # With a critic that knows the truth, which is that nothing is to be earned, nothing may move at all.
    monkeypatch.setattr("drive_il.algorithms.gail.scorer", lambda *sizes: zeroed(nn.Linear(sizes[0], 1)))
    wild = ["algorithm.discriminator.name=clueless", "algorithm.iterations=2", "algorithm.seconds=15"]
    for name, level in (("up", 3), ("down", -3)):
        run = learn(
            name, *FROM_SCRATCH, *wild, "algorithm.drives=32", f"algorithm.discriminator.hidden=[{level}]"
        )
        (point,) = run.read("curves")["training"]
        assert point["reward"] == level and point["crash_rate"] > 0.1 and point["kl"] < 1e-9


def zeroed(layer):
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer


@pytest.mark.parametrize("kind", [Discriminator, Wasserstein, Airl])
def test_each_discriminator_finds_what_theory_says(kind):
    """Between actions N(1, 1) and N(-1, 1), the log-odds are 2a; a critic's slope is 1 + 1 / penalty."""
    torch.manual_seed(0)
    discriminator = kind(1, 0.9, [])
    optimizer = torch.optim.SGD(discriminator.parameters(), 0.1, 0.8)

    def moves(mean, noise=1.0):
        action, blank = (mean + noise * torch.randn(512, 1)) * torch.tensor([1, 0]), torch.zeros(512, 1)
        return Moves(blank, action, blank, -0.5 * (action[:, :1] + 1) ** 2)

    nn.init.constant_(discriminator.layers[1].weight, 0.1)
    for _ in range(60):
        optimizer.zero_grad()
        discriminator.loss(moves(1), moves(-1)).backward()
        optimizer.step()
    with torch.no_grad():
        slope = (discriminator(moves(1, 0)) - discriminator(moves(-1, 0)))[0].item() / 2
    if kind is Airl:  # its straight reward cannot cancel the policy's parabola, but must rise to the shown
        assert discriminator.reward(moves(1, 0))[0] > discriminator.reward(moves(-1, 0))[0]
    else:
        assert slope == pytest.approx(1.5 if kind is Wasserstein else 2, abs=0.15)


def test_airl_s_reward_is_saved_and_teaches_another_policy_unchanged(learn):
    first = learn(
        "first", "experiment=gail_ngsim", "algorithm/discriminator=airl", "algorithm/update=trpo", *BRIEF
    )
    second = learn("second", "experiment=info_gail", f"reward={first.path}", *BRIEF)
    assert drive_il.load_reward(second).fingerprint() == drive_il.load_reward(first).fingerprint()
    assert drive_il.load_policy(second).fingerprint() != drive_il.load_policy(second.clone).fingerprint()


def test_infogail_gives_its_codes_a_meaning(learn):
    keen = ["algorithm.judging.steps=8", "algorithm.judging.learning_rate=0.01", "algorithm.iterations=20"]
    keen += ["algorithm.rewards.imitation=null", "algorithm.discount=0"]
    run = learn("run", *FROM_SCRATCH, "experiment=info_gail", *keen)
    first, *_, last = (point["styles"] for point in run.read("curves")["training"])
    assert first < 0 and last > first / 2  # half of the guesser's doubt is gone
    policy = drive_il.load_policy(run)
    assert abs(acceleration(policy, 0, style=[1.0, 0]) - acceleration(policy, 0, style=[0.0, 1])) > 0.3


def test_a_policy_that_never_saw_steering_learns_it_by_cloning_and_is_refused_by_gail(learn, tmp_path):
    first = learn("first", "experiment=gail_ngsim", "policy=kuefler", *BRIEF)
    towns = ["experiment=gail_town", "budget=smoke", "hours=0.01", "train_towns=Generated0", *BRIEF]
    with pytest.raises(UserError, match="never seen steering"):
        drive_il.train(*towns, *SMALL, init=first.path, out=tmp_path / "second")
    head, seen = drive_il.load_policy(first).head.train(), {"speed": torch.tensor([[8.0]]), "command": None}
    head.spread.batches += 100
    head.losses(torch.zeros(1, 64), seen, {"action": torch.tensor([[9.0, 0.02]])})
    assert head.spread.squares[0] < 1 and head.spread.squares[1] == pytest.approx((0.02 * 10) ** 2)


def test_the_curriculum_seats_more_cars_in_each_round(learn, monkeypatch):
    asked, starts = [], DrivingCourse._starts
    monkeypatch.setattr(DrivingCourse, "_starts", lambda *given: asked.append(given[-1]) or starts(*given))
    rounds = ["algorithm.iterations=3", "validation.rounds=3", "algorithm/discriminator=wasserstein"]
    run = learn("run", "experiment=rail_ngsim", *BRIEF, *rounds)
    assert asked == [4, 22, 40] and "penalty" in run.read("curves")["training"][0]
    narrowed = math.log(2 * math.pi * math.e * 0.2)  # of two Gaussians, with spreads of 0.2 and 1
    assert run.read("curves")["training"][-1]["entropy"] == pytest.approx(narrowed, abs=0.3)


def test_the_documented_variant_trains_resumes_and_reloads(data, tmp_path, monkeypatch, capsys):
    page = (Path(__file__).parents[2] / "docs" / "gail.md").read_text(encoding="utf-8")
    code, command = re.search(r"```python\n(.*?)```.*?```sh\n(.*?)```", page, re.DOTALL).groups()
    monkeypatch.chdir(tmp_path)
    Path("variant.py").write_text(code)
    train = [
        *shlex.split(command.replace("\\\n", ""))[1:],
        *SMALL,
        *BRIEF,
        f"data={data}",
        "validation.rounds=2",
    ]
    assert len(code.splitlines()) <= 60 and main([*train, "out=calm"]) == 0
    with monkeypatch.context() as patch:
        step = Gail.training_step
        patch.setattr(Gail, "training_step", lambda one, _: 1 / 0 if one.global_step else step(one, _))
        with pytest.raises(ZeroDivisionError):
            main(train)
    assert main(train) == 0
    for load in (drive_il.load_policy, drive_il.load_reward):
        assert load("runs/variant").fingerprint() == load("calm").fingerprint()
    run, printed = Run(Path("runs/variant")), capsys.readouterr().out
    assert {"gentle", "braking"} <= set(run.read("curves")["training"][-1])
    assert "cloning" in run.summary["realism"]
    for text in (printed, run.report.read_text(encoding="utf-8")):
        assert "discriminator accuracy" in text and "The discriminator has" in text


@pytest.mark.parametrize("simulator", ["embedded", "carla"])
def test_it_runs_in_towns_with_a_discrete_head(simulator, tmp_path, request, monkeypatch):
    monkeypatch.setattr(DrivingCourse, "test", lambda course, run: None)
    place = ["train_towns=Generated0", "test_towns=Generated0"]
    if simulator == "carla":
        place = [
            "sim=carla",
            f"sim.port={request.getfixturevalue('carla_standin').port}",
            "sim.timeout_s=300",
        ]
    amounts = [
        "hours=0.001",
        "demonstrations.seats=1",
        "demonstrations.traffic=[empty]",
        "algorithm.seats=[1,1]",
    ]
    amounts += [
        "budget.episode_seconds=2",
        "algorithm.drives=2",
        "algorithm.iterations=1",
        "validation.traffic=empty",
    ]
    run = drive_il.train(
        "experiment=gail_town",
        "policy.head.name=discrete",
        *SMALL,
        *amounts,
        *place,
        out=tmp_path,
    )
    assert run.read("curves")["validation"][-1]["agent_steps"] == 2 * 20
    assert drive_il.load_policy(run).fingerprint() != drive_il.load_policy(run.clone).fingerprint()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (["policy=vector_objects"], "needs a head that can explore"),
        (["algorithm.seats=3"], "two whole numbers"),
        (["+algorithm.sensors.front.name=camera"], "gives pictures"),
        (["+algorithm.rewards.styles={name:styles,weight:1,hidden:[]}"], "with the sensor `style`"),
        (["algorithm.critic.hidden=64"], "cannot be built"),
        (["+algorithm.judging.learning_rat=1"], "Did you mean 'learning_rate'"),
        (["policy.head.name=gaussian", "algorithm.last_noise=0.5"], "cannot narrow its noise"),
        (["reward=nowhere"], "holds no trained reward"),
    ],
)
def test_what_cannot_work_is_refused_before_anything_is_written(settings, message, learn, tmp_path):
    with pytest.raises(UserError, match=message):
        learn("run", "experiment=gail_ngsim", *settings)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({}, "has not won"),
        ({"accuracy": 0.99}, "The discriminator has won"),
        ({"entropy": -5}, "collapsed: it has lost 7.0 nats"),
        ({"kl": 30}, "leaps"),
        ({"speed_share": 0.1}, "collapsed: it drives at 10%"),
        ({"crash_rate": 0.9}, "crashes in 90%"),
    ],
)
def test_the_diagnosis_names_what_is_wrong(change, words):
    healthy = {"accuracy": 0.6, "entropy": 2, "kl": 0.01, "speed_share": 1, "crash_rate": 0}
    (sentence,) = diagnose([healthy, *[healthy | change] * 3])
    assert words in sentence
