"""Parse, call, print."""

import argparse
import sys
import textwrap
from collections.abc import Sequence
from importlib import metadata, resources

from drive_il.cli.data import add_data_commands
from drive_il.cli.explain import add_explain_command
from drive_il.cli.export import add_export_command
from drive_il.cli.report import add_report_command
from drive_il.cli.sweeps import add_repeat_command, run_sweep
from drive_il.errors import UserError
from drive_il.plugins import load_plugins
from drive_il.progress import printable

_PLUGINS = "plugins="
_COMMANDS = {
    "train": (
        "learn a policy from an expert or from logs, test it on what was held out, and write a report",
        "experiment=NAME out=DIR [towns=DIR] [data=PATH] [init=RUN] [expert=mpc|RUN] [seed=N] "
        "[devices=N] [budget=smoke]",
        ("experiment", "policy", "algorithm", "suite", "budget"),
    ),
    "evaluate": (
        "score a driver by driving, and write a report",
        "driver=expert|idm|gipps|…|mpc|reckless|log|constant_velocity|RUN out=DIR [suite=NAME] "
        "[towns=DIR | map=FILE.xodr | data=PATH] [routes=FILE.xml] "
        "[traffic=empty|regular|dense] [episodes=N] [seed=N]",
        ("suite", "budget"),
    ),
    "collect": (
        "store the expert's demonstrations",
        "driver=expert|mpc|RUN out=DIR [towns=DIR] [hours=H] [sim=carla policy=NAME] [seed=N]",
        ("policy", "budget"),
    ),
    "calibrate": (
        "fit car-following laws, and the intent to change lanes, to the drivers of any logs",
        "data=PATH [out=DIR] [models=idm|gipps|newell|ovm|fvdm|acc|cacc|intent]",
        (),
    ),
}


def _presets(group: str) -> str:
    files = (resources.files("drive_il.conf") / group).iterdir()
    names = sorted(file.name.removesuffix(".yaml") for file in files if file.is_file())
    return textwrap.fill(f"{group}: {', '.join(names)}", 100, initial_indent="  ", subsequent_indent="    ")


def _listing(groups: Sequence[str]) -> str:
    return "\n".join(["presets, or in place of one a FILE.yaml of your own:", *map(_presets, groups)])


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="drive-il",
        description="Learn to drive by imitation.",
        epilog=_listing(("experiment", "policy", "suite")),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=metadata.version("drive-il"))
    commands = parser.add_subparsers(dest="command", required=True)
    for name, (summary, usage, groups) in _COMMANDS.items():
        command = commands.add_parser(
            name,
            help=summary,
            description=summary,
            usage=f"drive-il {name} {usage} [plugins=FILE.py]",
            epilog=_listing(groups) if groups else None,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        command.add_argument("overrides", nargs="*", metavar="key=value", help="Hydra overrides")
        command.add_argument("--config", action="store_true", help="print every setting, and run nothing")
        command.set_defaults(run=_run_workflow, plugins=[])
        if name in ("train", "evaluate"):
            command.add_argument(
                "-m", "--multirun", action="store_const", dest="run", const=run_sweep,
                help="run every combination of values such as seed=0,1,2, each in a folder under out",
            )  # fmt: skip
    add_repeat_command(commands)
    summary = "check all that sim=carla needs, and say how to mend it"
    usage = "drive-il doctor [sim.host=HOST] [sim.port=N] [sim.launch=N] [out=DIR]"
    doctor = commands.add_parser("doctor", help=summary, description=summary, usage=usage)
    doctor.add_argument("overrides", nargs="*", metavar="key=value", help="as for collect with sim=carla")
    doctor.set_defaults(run=_run_doctor, plugins=[])
    add_data_commands(commands)
    add_report_command(commands)
    add_explain_command(commands)
    add_export_command(commands)
    return parser


def _run_workflow(args: argparse.Namespace) -> None:
    from drive_il.cli.output import print_fits, print_scores, print_store
    from drive_il.workflows.compose import compose, describe
    from drive_il.workflows.parts import check_drivers
    from drive_il.workflows.sweep import perform

    if args.config:
        print(describe(args.command, args.overrides), end="")
        return
    config = compose(args.command, args.overrides)
    check_drivers(config)
    result = perform(args.command, config)
    {"collect": print_store, "calibrate": print_fits}.get(args.command, print_scores)(result)  # type: ignore[operator]


def _run_doctor(args: argparse.Namespace) -> None:
    from drive_il.workflows.compose import compose
    from drive_il.workflows.doctor import FAILED, examine

    failed = []
    for subject, verdict, words in examine(compose("collect", ["out=.", *args.overrides, "sim=carla"])):
        print(f"{subject:8} {verdict:8} {printable(words)}", flush=True)
        failed += [subject] * (verdict == FAILED)
    if failed:
        raise UserError(f"sim=carla is not ready. Mend: {', '.join(dict.fromkeys(failed))}.")


def main(argv: Sequence[str] | None = None) -> int:
    # Plugins are taken out before Hydra sees them, so that no config or saved file can name code.
    words = sys.argv[1:] if argv is None else argv
    plugins = [word.removeprefix(_PLUGINS) for word in words if word.startswith(_PLUGINS)]
    if words and words[0] in _COMMANDS:  # argparse takes no flag in the midst of the overrides
        words = sorted(words, key=lambda word: word.startswith("-"))
    args = _parser().parse_args([word for word in words if not word.startswith(_PLUGINS)])
    try:
        load_plugins([*plugins, *args.plugins])
        args.run(args)
    except (UserError, OSError) as error:  # the latter: a full disk, or a folder that may not be written
        print("drive-il: " + "\n".join(map(printable, str(error).split("\n"))), file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("\ndrive-il: interrupted. The same command goes on from here.", file=sys.stderr)
        return 130
    return 0
