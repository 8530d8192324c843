import inspect
import subprocess
import sys

import pytest
from toy_logs import write_files

from drive_il import UserError, registry
from drive_il.cli.main import main
from drive_il.workflows import parts
from drive_il.workflows.compose import compose


def test_own_files_build_on_our_presets_and_on_each_other(tmp_path):
    files = {
        "base.yaml": "defaults: [dagger]\nsteps: 77\nalgorithm: {learning_rate: 1e-4}",
        "é, a=b.yaml": "defaults: [base.yaml, override /policy: nets/wide.yaml,"
        " override /suite: hazards]\nhours: 3",
        "nets/wide.yaml": "defaults: [vector_mlp]\nencoder: {hidden: [512]}",
    }
    write_files(tmp_path, files)
    config = compose("train", [f"experiment={tmp_path / 'é, a=b.yaml'}", "policy.head.hidden=[9]", "out=x"])
    assert (config.steps, config.hours, config.sampling.emphasis, config.suite["name"]) == (
        77,
        3,
        10,
        "hazards",
    )
    assert (config.algorithm["name"], config.algorithm["learning_rate"]) == ("dagger", 0.0001)
    assert config.policy["encoder"] == {"name": "mlp", "hidden": [512]} and config.policy["head"][
        "hidden"
    ] == [9]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("stepz: 3", "mine.yaml: Unknown config key 'stepz'. Did you mean 'steps'"),
        ("steps: many", "mine.yaml: Value 'many'"),
        ("sampling: {batchsize: 3}", "Did you mean 'batch_size'"),
        ("defaults: [dager]", "mine.yaml: Unknown experiment 'dager'. Did you mean 'dagger'"),
        ("defaults: [override /polcy: blind]", "Did you mean 'policy'"),
        ("defaults: [mine.yaml]", "builds on itself"),
        ("defaults: [override /hydra/launcher: joblib]", "Unknown group"),
        ("policy: {head: {hiden: 3}}", "Did you mean 'hidden'"),
        ("policy: {head: {_target_: os.system}}", "may name code"),
        ("plugins: mine.py", "only on the command line"),
        ("steps: !!python/object/apply:os.getpid []", "cannot be read"),
        ("a: &a [1]\nb: *a", "has an alias"),
        ("[" * 5000, "nested over"),
        ("- 1", "must be a mapping"),
        ("3", "cannot be read"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_file_is_refused(tmp_path, content, message):
    write_files(tmp_path, {"mine.yaml": content})
    with pytest.raises(UserError, match=message):
        compose("train", [f"experiment={tmp_path / 'mine.yaml'}", "out=x"])


def test_a_mistyped_part_is_refused_without_torch():
    mistakes = [
        ["train", "policy=cilrs", "policy.encoder.parts.front.name=tim"],
        ["evaluate", "driver=expret"],
    ]
    program = f"from drive_il.cli.main import *\nfor one in {mistakes}: main([*one, 'out=x'])"
    program += "\nprint('torch' in sys.modules)"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout == "False\n" and "mean 'timm'?" in done.stderr and "mean 'expert'?" in done.stderr


def test_the_parts_read_from_the_source_are_the_registered_ones():
    from drive_il.algorithms import dagger  # noqa: F401
    from drive_il.workflows import train  # noqa: F401

    for kind in (
        "sensor",
        "encoder",
        "memory",
        "head",
        "task",
        "monitor",
        "algorithm",
        "gate",
        "suite",
        "sim",
    ):
        ours = [name for name in registry.names(kind) if not parts._is_users(kind, name)]
        assert ours and set(ours) <= parts._our_files()[kind].keys()
        for name in ours:
            assert parts._settings(kind, name) in (
                [],
                list(inspect.signature(registry.lookup(kind, name)).parameters),
            )


def test_help_lists_the_presets(capsys):
    with pytest.raises(SystemExit):
        main(["--help"])
    assert {"town_bc,", "cil_branched,", "nocrash,", "repeat"} <= set(capsys.readouterr().out.split())
