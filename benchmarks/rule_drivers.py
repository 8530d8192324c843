"""On each town's test episodes: the expert and the reckless driver in dense traffic, and mpc in regular."""

import time

from towns import load_town, print_header, print_row, town_parser

from drive_il.evaluation.scores import score, trips_of
from drive_il.evaluation.suites import town
from drive_il.sim.driver import Expert, Reckless
from drive_il.sim.embedded.simulator import EmbeddedSimulator
from drive_il.sim.mpc import MpcTeacher
from drive_il.sim.play import batches, play
from drive_il.sim.teachers import Taught


class TimedMpc(MpcTeacher):
    cpu_s, labels = 0.0, 0

    def label(self, seats, asked):
        start = time.process_time()
        super().label(seats, asked)
        self.cpu_s += time.process_time() - start
        self.labels += len(seats)


def scores(driver, episodes):
    return score(
        trips_of(
            scene.info for batch in batches(episodes) for scene in play(EmbeddedSimulator, driver, batch)
        )
    )


def success(result):
    low, high = result["intervals"]["success_rate"]
    return f"{result['success_rate']:.0%} ({100 * low:.0f}–{100 * high:.0f})"


def cells(result):
    low, high = result["intervals"]["driving_score"]
    infractions = ", ".join(f"{count} {kind}" for kind, count in result["infractions"].items() if count)
    return f"{result['driving_score']:.1f} ({low:.1f}–{high:.1f})", success(result), infractions or "none"


def episodes_of(road_map, traffic, count):
    return town([road_map], traffic, "test", count, 0, route_length=300, route_turns=2).episodes


def compare_rules(road_maps, count):
    print_header("town", "expert's driving score", "success", "infractions", "reckless success")
    for name, road_map in road_maps.items():
        episodes = episodes_of(road_map, "dense", count)
        print_row(name, *cells(scores(Expert(), episodes)), success(scores(Reckless(), episodes)))


def compare_mpc(road_maps, count):
    print_header("town", "top speed", "mpc's driving score", "success", "infractions", "CPU µs a label")
    for index, (name, road_map) in enumerate(road_maps.items()):
        episodes = episodes_of(road_map, "regular", count)
        if index == 0:
            scores(Taught(MpcTeacher()), episodes[:1])  # compiles
        for title, top_speed in (("the limit", None), ("30 km/h", 30 / 3.6)):
            teacher = TimedMpc(top_speed)
            result = scores(Taught(teacher), episodes)
            print_row(name, title, *cells(result), round(1e6 * teacher.cpu_s / teacher.labels))


def main():
    parser = town_parser(__doc__)
    parser.add_argument("--episodes", type=int, default=100)
    parser.add_argument("--driver", choices=("rules", "mpc"), default="rules")
    args = parser.parse_args()
    compare = compare_mpc if args.driver == "mpc" else compare_rules
    compare({name: load_town(name, args.folder) for name in args.towns}, args.episodes)


if __name__ == "__main__":
    main()
