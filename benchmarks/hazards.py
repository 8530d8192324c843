"""The expert and the reckless driver in the hazards' test episodes, at the speed limit and at 30 km/h."""

from functools import partial

import numpy as np
from towns import load_town, print_header, print_row, town_parser

from drive_il.evaluation.hazards import hazards_suite
from drive_il.evaluation.scores import share_interval, trips_of
from drive_il.sim.driver import Expert, Reckless
from drive_il.sim.embedded.simulator import EmbeddedSimulator
from drive_il.sim.play import batches, play
from drive_il.world.roads import FAR


def successes(driver, episodes, top_speed):
    simulator = partial(EmbeddedSimulator, top_speed=top_speed)
    scenes = (scene for batch in batches(episodes) for scene in play(simulator, driver, batch))
    return np.array([trip.success for trip in trips_of(scene.info for scene in scenes)])


def print_table(title, groups, results):
    print_header(title, "episodes", "expert", "reckless", "expert, 30 km/h", "reckless, 30 km/h")
    for group in dict.fromkeys(groups):
        chosen = np.array(groups) == group
        print_row(group, chosen.sum(), *(f"{result[chosen].mean():.0%}" for result in results))
    intervals = (share_interval(result.sum(), len(result)) for result in results)
    shares = (
        f"{result.mean():.1%} ({100 * low:.0f}–{100 * high:.0f})"
        for result, (low, high) in zip(results, intervals, strict=True)
    )
    print_row("all", len(groups), *shares)
    print()


def main():
    parser = town_parser(__doc__)
    parser.add_argument("--episodes", type=int, default=96, help="in each town")
    parser.add_argument("--traffic", default="empty")
    args = parser.parse_args()
    suites = [
        hazards_suite([load_town(name, args.folder)], args.traffic, "test", args.episodes, seed=0)
        for name in args.towns
    ]
    results = [
        np.concatenate([successes(driver, suite.episodes, top_speed) for suite in suites])
        for top_speed in (FAR, 30 / 3.6)
        for driver in (Expert(), Reckless())
    ]
    episodes = [episode for suite in suites for episode in suite.episodes]
    print_table("hazard", [episode.condition for episode in episodes], results)
    print_table("town", [episode.road_map.name for episode in episodes], results)
    print(*(note for suite in suites for note in suite.notes), sep="\n")


if __name__ == "__main__":
    main()
