import re
import shlex
from importlib import resources
from pathlib import Path

import pytest
import torch
from driving import town

import drive_il
from drive_il.cli.main import main
from drive_il.errors import UserError
from drive_il.models.policy import Policy
from drive_il.runs.folder import Run
from drive_il.scene.store import SceneStore
from drive_il.sensors.rig import Rig
from drive_il.workflows.compose import compose

PRESETS = sorted(
    file.name.removesuffix(".yaml") for file in (resources.files("drive_il.conf") / "policy").iterdir()
)
SMALL = [name for name in PRESETS if not name.endswith("_paper")]
PRIVILEGED = {
    "chauffeurnet",
    "object_centric",
    "waymo_lstm",
    "waymo_lstm_camera",
    "kuefler",
    "kuefler_lstm",
    "way_mlp",
    "controls",
    "physics",
}
BRIEF = [
    "device=cpu", "test_towns=Generated0", "weather=train", "traffic=empty", "steps=2", "distil.steps=2",
    "sampling.batch_size=4", "validation.rounds=1", "budget.episodes=1", "budget.episode_seconds=1.2",
]  # fmt: skip
OFFLINE = {"cilrs": ["policy.encoder.parts.front.pretrained=false"]}


def spec_of(name, *overrides):
    return compose("train", ["experiment=town_bc", f"policy={name}", "out=unused", *overrides]).policy


def hollow(name):
    with torch.device("meta"):
        return Policy(spec_of(name))


def size(module):
    return sum(parameter.numel() for parameter in module.parameters())


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demonstrations")
    drive_il.collect(train_towns="Generated0", hours=0.01, demonstrations={"seconds": 3}, out=folder)
    return folder


@pytest.mark.parametrize("name", [name for name in SMALL if name != "irl"])  # which needs longer drives
def test_every_policy_trains_saves_loads_and_drives(name, data, tmp_path):
    settings = [f"policy={name}", *OFFLINE.get(name, ())]
    run = drive_il.train("experiment=town_bc", *settings, *BRIEF, data=data, out=tmp_path)
    torch.manual_seed(0)
    fresh, trained = Policy(spec_of(name, *settings[1:])), drive_il.load_policy(run.path)
    before = dict(fresh.named_parameters())
    unmoved = [key for key, value in trained.named_parameters() if torch.equal(value, before[key])]
    # Branches of commands that were not drawn keep their zeros, and the softmax is deaf to a bias.
    # Cloning leaves the noise of `controls` as it is, for exploring.
    assert not [key for key in unmoved if "bias" not in key and key != "head.log_noise"]
    (drive,) = SceneStore(run.episodes)[0].drives
    assert drive.steps == 12 and torch.tensor(drive.action).isfinite().all() and drive.action.any()
    privileged = name in PRIVILEGED or name.startswith("vector")
    assert bool(run.summary["privileged"]) == privileged
    assert ("(privileged)" in run.report.read_text(encoding="utf-8")) == privileged
    assert run.teacher.policy.exists() == (name == "lbc")


def test_pilotnet_learns_to_heed_the_speed_beside_its_1152_features_of_the_picture():
    config = compose("train", ["experiment=town_bc", "policy=pilotnet", "out=unused"])
    torch.manual_seed(0)
    policy = Policy(config.policy)
    optimizer, errors = torch.optim.Adam(policy.parameters(), config.algorithm["learning_rate"]), []
    for _ in range(80):
        speed, picture = 8 * torch.rand(8, 1), torch.randint(256, (8, 66, 200, 3), dtype=torch.uint8)
        seen = {"front": picture, "speed": speed, "command": torch.zeros(8, dtype=int)}
        losses = policy.losses(seen, {"action": (4 - speed) * torch.tensor([0.5, 0])})
        optimizer.zero_grad()
        sum(losses.values()).backward()
        optimizer.step()
        errors.append(losses["acceleration"].item())
    assert sum(errors[-10:]) < 0.5 * sum(errors[:10])


@pytest.mark.parametrize("name", sorted(set(PRESETS) - set(SMALL)))
def test_every_paper_s_size_fits_together(name):
    policy = hollow(name).eval()
    seen = {key: torch.zeros(2, *shape, device="meta") for key, shape in Rig(policy.sensors).shapes.items()}
    assert policy(seen | {"command": seen["command"].long()})[0].shape == (2, 2)


def test_pilotnet_has_the_published_parameters():
    assert size(hollow("pilotnet_paper")) == 252_219
    assert (
        size(hollow("pilotnet")) == 252_219 + 2 * 128 + 128 * 100 + 11
    )  # the speed in, the acceleration out
    assert hollow("pilotnet").encoder.parts["front"].map_shape == (64, 1, 18)


def test_cil_and_cilrs_have_the_published_layers():
    cil = hollow("cil_branched_paper")
    channels = [3, 32, 32, 64, 64, 128, 128, 256, 256]
    kernels = sum(side**2 * a * b for side, a, b in zip([5, *[3] * 7], channels, channels[1:], strict=False))
    front = cil.encoder.parts["front"]
    assert front.map_shape == (256, 2, 16)
    assert size(front) == kernels + 8192 * 512 + 512 * 512 + 2 * (sum(channels[1:]) + 1024)  # and batch norms
    assert size(cil.head) == 6 * (513 * 256 + 257 * 256 + 257 * 2)
    # torchvision's count for ResNet-34, less its classifier
    assert size(hollow("cilrs_paper").encoder.parts["front"].backbone) == 21_797_672 - 513 * 1000


@pytest.mark.parametrize(
    "settings",
    [
        ["cnn_lstm"],
        ["fcn_lstm"],
        ["waymo_lstm"],
        ["cnn_lstm", "+policy.memory.layers=2", "policy.head.name=sine"],
    ],
)
def test_stepping_equals_running_on_the_sequence(settings):
    torch.manual_seed(0)
    policy, steps = Policy(spec_of(*settings)).eval(), 5
    seen = {key: 9 * torch.rand(2 * steps, *shape) for key, shape in Rig(policy.sensors).shapes.items()}
    seen["command"] = torch.arange(2 * steps) % 6
    sequence, last = policy.memory(policy.encoder(seen).unflatten(0, (2, steps)), None)
    state, actions = torch.randn_like(last), []
    for step in range(steps):
        frame = {key: values[step::steps] for key, values in seen.items()}
        action, state = policy(frame, state, torch.full((2,), step == 0))
        actions.append(action)
    expected = policy.head(sequence.flatten(0, 1), seen)
    torch.testing.assert_close(torch.stack(actions, dim=1).flatten(0, 1), expected, atol=1e-5, rtol=1e-3)
    torch.testing.assert_close(state, last)


def test_dropout_is_the_same_in_every_run_and_leaves_the_caller_s_generator(data, tmp_path):
    settings = ["experiment=town_bc", "policy=vector_mlp", "+policy.head.dropout=0.5", *BRIEF]
    fingerprints = []
    for seed in (1, 2):
        before = torch.manual_seed(seed).get_state()
        run = drive_il.train(*settings, data=data, out=tmp_path / str(seed))
        assert torch.equal(torch.get_rng_state(), before)
        fingerprints.append(drive_il.load_policy(run.path).fingerprint())
    assert fingerprints[0] == fingerprints[1]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (["policy=drive360", "policy.encoder.parts.rear=null"], "reads the sensor 'rear'"),
        (["policy=cil_input", "~policy.sensors.front"], "Unknown sensor of this policy 'front'"),
        (["policy=cilrs", "policy.encoder.parts.front.model=hf-hub:someone/net"], "Unknown timm model"),
        (["policy=cilrs", "policy.encoder.tasks.speed_task.of=speed"], "must be `of` a part"),
        (["policy=lbc", "policy.head.branched=false"], "both need the head `waypoints`"),
        (["policy=lbc", "distil.policy.head.points=4"], "needs the policy's `points`"),
        (["policy=cil_input", "policy.head.name=mixture", "+policy.head.components=0"], "1 or more"),
        (["policy=fcn_lstm", "+policy.head.curvatures=[1,0]"], "rising numbers"),
    ],
)
def test_a_policy_that_cannot_work_is_refused_before_anything_is_written(settings, message, tmp_path):
    with pytest.raises(UserError, match=re.escape(message)):
        drive_il.train("experiment=town_bc", *settings, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_training_starts_from_the_pretrained_weights_and_loading_fetches_none(data, tmp_path, monkeypatch):
    import timm

    create, asked = timm.create_model, []

    def with_known_weights(name, pretrained, **options):
        model = create(name, False, **options)
        if pretrained:
            asked.append(name)
            torch.nn.init.constant_(model.model.conv_stem.weight, 0.25)
        return model

    monkeypatch.setattr(timm, "create_model", with_known_weights)
    frozen = "+policy.encoder.parts.front.frozen=true"
    run = drive_il.train("experiment=town_bc", "policy=cilrs", frozen, *BRIEF, data=data, out=tmp_path)
    backbone = drive_il.load_policy(run.path).encoder.parts["front"].backbone.model
    assert (backbone.conv_stem.weight == 0.25).all() and not backbone.bn1.running_mean.any()
    assert len(asked) == 1


def test_the_documented_plugin_trains_reloads_and_is_evaluated(data, tmp_path, monkeypatch, capsys):
    page = (Path(__file__).parents[2] / "docs" / "extending.md").read_text(encoding="utf-8")
    code, commands = re.findall(r"```\w+\n(.*?)```", page, re.DOTALL)
    assert len(code.splitlines()) < 30
    monkeypatch.chdir(tmp_path)
    Path("mine.py").write_text(code)
    train, evaluate = (shlex.split(line)[1:] for line in commands.replace("\\\n", "").splitlines())
    learning = ["steps=100", "sampling.batch_size=32"]
    assert main([*train, f"data={data}", *BRIEF, *learning]) == 0
    assert main([*evaluate, *BRIEF[:3], *BRIEF[-2:]]) == 0
    first, last = (point["squared"] for point in Run(Path("runs/mine")).read("curves")["training"])
    assert last < 0.7 * first
    assert "runs/mine (privileged)" in capsys.readouterr().out
    assert town(0).name in Path("runs/mine-dense/summary.json").read_text()
