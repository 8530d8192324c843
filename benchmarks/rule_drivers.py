"""The expert and the reckless driver in dense traffic, on each town's test episodes."""

from towns import load_town, print_header, print_row, town_parser

from drive_il.evaluation.scores import score, trips_of
from drive_il.evaluation.suites import town
from drive_il.sim.driver import Expert, Reckless
from drive_il.sim.embedded.simulator import EmbeddedSimulator
from drive_il.sim.play import batches, play


def scores(driver, episodes):
    return score(
        trips_of(
            scene.info for batch in batches(episodes) for scene in play(EmbeddedSimulator, driver, batch)
        )
    )


def success(result):
    low, high = result["intervals"]["success_rate"]
    return f"{result['success_rate']:.0%} ({100 * low:.0f}–{100 * high:.0f})"


def main():
    parser = town_parser(__doc__)
    parser.add_argument("--episodes", type=int, default=100)
    args = parser.parse_args()
    print_header("town", "expert's driving score", "success", "infractions", "reckless success")
    for name in args.towns:
        suite = town(
            [load_town(name, args.folder)], "dense", "test", args.episodes, 0, route_length=300, route_turns=2
        )
        expert, reckless = scores(Expert(), suite.episodes), scores(Reckless(), suite.episodes)
        low, high = expert["intervals"]["driving_score"]
        infractions = ", ".join(f"{count} {kind}" for kind, count in expert["infractions"].items() if count)
        driving = f"{expert['driving_score']:.1f} ({low:.1f}–{high:.1f})"
        print_row(name, driving, success(expert), infractions or "none", success(reckless))


if __name__ == "__main__":
    main()
