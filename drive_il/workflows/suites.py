"""Which episodes a config tests on."""

from collections.abc import Mapping
from dataclasses import replace

from drive_il.datasets.conversion import open_store
from drive_il.datasets.splits import Portion, official_test, split_scenes
from drive_il.errors import UserError, unknown
from drive_il.evaluation import hazards  # noqa: F401  (it registers its suite)
from drive_il.evaluation.logs import log_suite
from drive_il.evaluation.suites import Suite
from drive_il.evaluation.traffic import check_traffic
from drive_il.registry import build, register
from drive_il.scene.scene import SPLITS
from drive_il.scene.store import SceneStore
from drive_il.workflows.config import Testing
from drive_il.workflows.data import require_tracks, source_keys
from drive_il.workflows.setup import within_seconds
from drive_il.workflows.towns import testing_towns

OTHERS = ("replay", "react")


def make_suite(config: Testing, seed: int, learned_in: Mapping[str, str]) -> Suite:
    """`learned_in` is the driver's, so that what it learned from can be kept out."""
    check_traffic(config.traffic)
    context = {"episodes": min(config.episodes, config.budget.episodes), "seed": seed}
    if config.suite.get("name") == "logs":
        suite = build("suite", config.suite, data=config.data, learned_in=learned_in, **context)
    else:
        towns = {"road_maps": testing_towns(config), "traffic": config.traffic, "weather": config.weather}
        suite = build("suite", config.suite, **towns, **context)
    return replace(suite, episodes=within_seconds(suite.episodes, config.budget.episode_seconds))


@register("suite", "logs")
def logs(
    data: str | None, learned_in: Mapping[str, str], episodes: int, seed: int, split: str, others: str,
    seconds: float,
) -> Suite:  # fmt: skip
    if not data:
        raise UserError("suite=logs needs data=PATH: a download, or a store.")
    if others not in OTHERS:
        raise unknown("suite.others", others, OTHERS)
    store = open_store(data)
    require_tracks(store, data)
    keys = source_keys(store)
    known = sorted(set(keys.values()) & set(learned_in.values()))
    portions = _portions(store, split, bool(known))
    suite = log_suite(store, portions, episodes, seed, seconds, others == "react")
    notes = [*suite.notes]
    if known and not keys.keys() <= learned_in.keys():
        notes.append(
            f"The policy learned from other files of {', '.join(known)}. Scenes in both are no test."
        )
    elif known and split not in ("auto", "test"):
        notes.append(
            f"With suite.split={split}, these include scenes that the policy learned or was chosen on."
        )
    if not all(portion.is_whole for portion in portions):
        notes.append("Scenes that are long, or too few, were split by their drivers, in order of entry.")
    return replace(suite, notes=notes)


def _portions(store: SceneStore, split: str, learned_here: bool) -> list[Portion]:
    everything = range(len(store))
    if split in SPLITS or (split == "auto" and learned_here):
        return split_scenes(store.entries)["test" if split == "auto" else split]
    if split == "auto":
        sources = dict.fromkeys(entry.source for entry in store.entries)
        groups = (
            [index for index in everything if store.entries[index].source == source] for source in sources
        )
        return [Portion(index) for group in groups for index in official_test(store.entries, group) or group]
    if split != "all":
        raise unknown("suite.split", split, ("auto", "all", *SPLITS))
    return list(map(Portion, everything))
