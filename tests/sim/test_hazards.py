import functools
from dataclasses import replace

import numpy as np
import pytest
import torch
from driving import drive, started, straight, town
from shapely import LineString, affinity, box

from drive_il.datasets.opendrive import read_opendrive
from drive_il.errors import UserError
from drive_il.evaluation.hazards import choose_hazards, hazard_episodes, hazards_suite
from drive_il.evaluation.scores import trips_of
from drive_il.evaluation.suites import Purpose
from drive_il.scene.roadmap import Light
from drive_il.scene.scene import AgentKind
from drive_il.sim.driver import Expert, Reckless
from drive_il.sim.embedded.simulator import EmbeddedSimulator
from drive_il.sim.play import play
from drive_il.sim.protocol import Episode
from drive_il.world.network import network_of
from drive_il.world.roads import FAR

KINDS = list(choose_hazards())
SLOW = 30 / 3.6


def episodes_of(road_maps, count, kinds=None, file=None, traffic="empty"):
    hazards = choose_hazards(file, kinds)
    return hazard_episodes(road_maps, count, Purpose.VALIDATION, 0, "train", traffic, hazards)


@functools.cache
def built_in():
    return episodes_of([town(0), town(1)], 64)


@functools.cache
def played(driver, top_speed=FAR):
    return play(functools.partial(EmbeddedSimulator, top_speed=top_speed), driver(), built_in())


def expert_scenes(kind):
    return [scene for scene in played(Expert) if scene.info["condition"] == kind]


def trips(scenes):
    return trips_of(scene.info for scene in scenes)


def track(scene, agent_id):
    """(steps, 5), NaN where the agent is out of range."""
    agent, step = scene.tracks.rows()
    own, states = agent == scene.tracks.ids.index(agent_id), np.full((scene.steps, 5), np.nan)
    states[step[own]] = scene.tracks.states[own]
    return states


def ego_and_cause(scene):
    return track(scene, "0"), track(scene, scene.info["cause"])


def line_of(states):
    return LineString(states[np.isfinite(states[:, 0]), :2])


def off_route(scene, states):
    route = LineString(scene.drives[0].route[:, :2])
    return np.array([route.distance(box(x, y, x, y).centroid) for x, y in states[:, :2] if np.isfinite(x)])


class Altered(Expert):
    def __init__(self, alter):
        self.sensors, self.alter = {"speed": {"name": "speed"}}, alter

    def __call__(self, observation, state, first):
        step = torch.zeros(len(first)) if state is None else state
        return self.alter(observation["action"].clone(), observation["speed"][:, 0], step), step + 1


@pytest.mark.parametrize("top_speed", [FAR, SLOW])
def test_the_expert_gets_through_and_the_reckless_driver_does_not(top_speed):
    expert, reckless = trips(played(Expert, top_speed)), trips(played(Reckless, top_speed))
    assert np.mean([trip.success for trip in expert]) >= 0.95
    assert np.mean([trip.driving_score for trip in expert]) >= 97
    assert np.mean([trip.success for trip in reckless]) <= 0.2
    assert all(100 <= trip.route_length_m <= 151 for trip in expert)


def test_a_lead_car_brakes_hard_in_the_egos_lane():
    for scene in expert_scenes("lead_brakes"):
        _, cause = ego_and_cause(scene)
        assert np.nanmin(np.diff(cause[:, 4])) / 0.1 < -5.9
        assert off_route(scene, cause[:100]).max() < 0.3


def test_a_car_cuts_in_from_beside_the_lane():
    for scene in expert_scenes("cut_in"):
        apart = off_route(scene, ego_and_cause(scene)[1])
        assert apart[0] > 2.4 and apart.min() < 0.2


def test_a_pedestrian_starts_out_of_sight_and_the_expert_waits_to_see_them():
    for scene in expert_scenes("hidden_pedestrian"):
        (ego, walker), van = ego_and_cause(scene), track(scene, "2")
        assert scene.tracks.kind.tolist() == [AgentKind.CAR, AgentKind.PEDESTRIAN, AgentKind.TRUCK]
        step, (length, width, _) = np.flatnonzero(walker[:, 4] > 0.3)[0], scene.tracks.size[2]
        outline = affinity.rotate(box(-length, -width, length, width), van[step, 3], use_radians=True)
        outline = affinity.translate(affinity.scale(outline, 0.5, 0.5), *van[step, :2])
        assert outline.intersects(LineString([ego[step, :2], walker[step, :2]]))
        assert scene.drives[0].pace[step, 1] > 1000 > scene.drives[0].pace[step + 12, 1]
        assert line_of(walker).crosses(line_of(ego))


def lights_passed(scene, states):
    lines, shown = network_of(scene.road_map)["stop_lines"], set()
    for line in lines[lines["signal_kind"] == 0]:
        near = np.hypot(states[:, 0] - line["x"], states[:, 1] - line["y"]) < 1.2
        shown |= set(scene.lights[near, line["signal"]].tolist())
    return shown


def test_a_runner_crosses_on_red_while_the_ego_has_green():
    for scene in expert_scenes("red_light_runner"):
        ego, cause = ego_and_cause(scene)
        assert lights_passed(scene, ego) == {Light.GREEN} and Light.RED in lights_passed(scene, cause)
        assert line_of(cause).crosses(line_of(ego))


def test_the_ego_turns_left_across_oncoming_cars_and_merges_behind_others():
    for scene in expert_scenes("unprotected_turn"):
        ego, cause = ego_and_cause(scene)
        assert 1 in scene.drives[0].command and line_of(cause).crosses(line_of(ego))
    for scene in expert_scenes("merge"):
        apart = off_route(scene, ego_and_cause(scene)[1])
        assert apart[0] > 3 and (apart < 0.3).sum() > 10


def test_the_oncoming_lane_is_free_of_charge_only_beside_the_blockage():
    (episode,) = episodes_of([straight()], 1, "blocked_lane")
    (scene,) = play(EmbeddedSimulator, Expert(), [episode])
    ego = track(scene, "0")
    assert ego[:, 1].min() < 0 < ego[:, 1].max() and trips([scene])[0].driving_score == 100

    def hold_line(y):
        def act(car, label):
            ahead = 8 * np.sign(np.cos(ego[0, 3]))
            return 5 - car["speed"], np.sin(np.arctan2(y - car["y"], ahead) - car["heading"]) / 4

        simulator = started(replace(episode, script=replace(episode.script, actors=parked_far_away)))
        drive(simulator, act)
        return simulator.verdicts()[0][0]

    parked_far_away = episode.script.actors.copy()
    parked_far_away["left"], parked_far_away["steps"] = 50, 0
    oncoming, off_road = hold_line(-ego[0, 1]), hold_line(-3 * ego[0, 1])
    assert oncoming["outside"] == pytest.approx(oncoming["progress"] - 50, abs=10)
    assert off_road["outside"] > off_road["progress"] - 12


def test_a_push_takes_the_ego_off_its_lane_and_one_who_does_not_steer_back_fails():
    episodes = episodes_of([straight()], 6, "pushed_off_lane")
    for scene in play(EmbeddedSimulator, Expert(), episodes):
        apart = off_route(scene, track(scene, "0"))
        assert apart.max() > 1 and apart[-1] < 0.3 and "cause" not in scene.info
    rigid = Altered(lambda action, speed, step: action * torch.tensor([1, 0]))
    assert not any(trip.success for trip in trips(play(EmbeddedSimulator, rigid, episodes)))


@pytest.mark.parametrize("kmh", [0, 6, 12])
def test_standing_or_creeping_runs_out_of_time(kmh):
    def creep(action, speed, step):
        action[:, 0] = torch.minimum(action[:, 0], kmh / 3.6 - speed)
        return action

    for trip in trips(play(EmbeddedSimulator, Altered(creep), built_in()[:16])):
        assert trip.ending == "timed_out" and trip.counts["route_timeout"] == 1
        assert trip.route_completion < 0.05 * kmh + 0.01


def test_labels_get_a_wandering_driver_through():
    def wander(action, speed, step):
        action[:, 1] += 0.1 * torch.sin(step / 4) / (1 + speed / 4) ** 2
        action[:, 0] += torch.sin(step / 7) * (speed > 1)
        return action

    scenes = play(EmbeddedSimulator, Altered(wander), built_in())
    assert np.mean([trip.success for trip in trips(scenes)]) >= 0.9


def test_the_label_path_goes_round_the_blockage():
    (scene,) = play(EmbeddedSimulator, Expert(), episodes_of([straight()], 1, "blocked_lane"))
    (ego, cause), path = ego_and_cause(scene), scene.drives[0].path
    step = np.flatnonzero(np.abs(ego[:, 0] - cause[:, 0]) < 9)[0]
    planned = (path[step] @ [1, 1j]) * np.exp(1j * ego[step, 3]) + ego[step, :2] @ [1, 1j]
    assert np.abs(planned - cause[step, :2] @ [1, 1j]).min() > 2.5
    assert planned[-1].imag == pytest.approx(ego[0, 1], abs=0.1)


def test_hazards_and_plain_episodes_share_a_batch_and_a_world():
    plain, hazard = Episode(town(0), 1, 20, 20, step_limit=200), built_in()[5]
    together = play(EmbeddedSimulator, Expert(), [hazard, plain])
    for scene, episode in zip(together, [hazard, plain], strict=True):
        (alone,) = play(EmbeddedSimulator, Expert(), [episode])
        assert np.array_equal(scene.tracks.states, alone.tracks.states)
    simulator = started(hazard, plain)
    drive(simulator, steps=50)
    simulator.reset([plain, hazard])
    assert np.array_equal(drive(simulator)["x"][:200], track(together[1], "0")[:200, 0].astype(np.float32))


def test_the_expert_copes_in_traffic():
    scenes = play(EmbeddedSimulator, Expert(), episodes_of([town(0)], 24, traffic="regular"))
    assert np.mean([trip.success for trip in trips(scenes)]) >= 0.9
    assert max(len(scene.tracks.ids) for scene in scenes) > 10


def test_episodes_follow_from_the_seed_and_purpose_and_not_from_the_other_kinds():
    merges = [episode for episode in built_in() if episode.condition == "merge"]
    again = episodes_of([town(0), town(1)], 3, "merge")
    for one, other in zip(merges, again, strict=False):
        assert one.seed == other.seed and np.array_equal(one.script.steps, other.script.steps)
    assert len({episode.script.steps["speed"][0, 0] for episode in merges}) == len(merges)
    tests = hazard_episodes([town(0), town(1)], 8, Purpose.TEST, 0, "train")
    assert not {episode.seed for episode in tests} & {episode.seed for episode in built_in()}


def test_a_kind_that_the_map_cannot_host_is_left_out_with_a_note():
    suite = hazards_suite([straight()], "empty", "test", 8, 0)
    missing = {"red_light_runner", "unprotected_turn", "merge"}
    assert {episode.condition for episode in suite.episodes} == set(KINDS) - missing
    assert len(suite.notes) == 3 and all(kind in " ".join(suite.notes) for kind in missing)
    with pytest.raises(UserError, match="no site in Straight"):
        hazards_suite([straight()], "empty", "test", 8, 0, kinds=["merge"])


@pytest.mark.parametrize("name", ["Town01", "other/simple_3way_intersection_lht"])
def test_real_maps_host_them(carla_towns, name):
    scenes = play(
        EmbeddedSimulator, Expert(), episodes_of([read_opendrive(carla_towns / f"{name}.xodr")], 16)
    )
    assert all(trip.success for trip in trips(scenes))


def test_a_users_trigger_fires_at_the_distance_that_it_states(tmp_path):
    (tmp_path / "mine.yaml").write_text(
        "dash:\n  actors:\n  - {kind: cyclist, lane: across, start: -4,"
        " steps: [{when: {metres: 5, seconds: 1, braking: 4}, speed: 18, rate: 10}]}"
    )
    (episode,) = episodes_of([straight()], 1, file=tmp_path / "mine.yaml")
    for top_speed in (5, 8):
        (scene,) = play(functools.partial(EmbeddedSimulator, top_speed=top_speed), Reckless(), [episode])
        ego, cause = ego_and_cause(scene)
        step = np.flatnonzero(cause[:, 4] > 0)[0] - 1
        nose_to_mark = abs(cause[step, 0] - ego[step, 0]) - 4.9 / 2
        assert nose_to_mark == pytest.approx(5 + top_speed + top_speed**2 / 8, abs=1.2)
        assert np.nanmax(cause[:, 4]) == pytest.approx(5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "must map the names"),
        ("a: [", "line 1"),
        ("<b>: {push: {aside: 1}}", "is no name"),
        ("a: []", "empty list"),
        ("a: {}", "needs actors or a push"),
        ("a: {sight: road}", "Unknown key 'sight'"),
        ("a: {site: raod}", "a.site: Unknown site 'raod'. Did you mean 'road'"),
        ("a: {actors: [{start: [3, 1]}]}", r"a.actors\[0\].start must be a number from -120 to 100"),
        ("a: {actors: [{start: .nan}]}", "must be a number"),
        ("a: {actors: [{start: true}]}", "must be a number"),
        ("a: {actors: [{lane: kerb}]}", "needs a start"),
        ("a: {actors: [{start: 0, lane: crossing}]}", "a road site has: own"),
        ("a: {actors: [{start: 0, steps: [{speed: 1, meet: 2}]}]}", "exactly one of"),
        ("a: {actors: [{start: 0, count: 9}, {start: 9, count: 9}]}", "over 16 actors"),
        ("a: {push: {aside: [-1, 1]}}", "same side"),
        ("a: {push: {aside: 1}}\na: {push: {aside: 2}}", "given twice"),
        ("a: &x {push: {aside: 1}}\nb: *x", "line 2: aliases"),
        ("a: !!python/object/apply:os.getcwd []", "could not determine a constructor"),
        ("a: !!int x", "cannot be read"),
        pytest.param("a: " + "[" * 50_000, "nested over", id="deep"),
        pytest.param("#" * 200_001, "over the limit", id="long"),
    ],
)
def test_mistakes_in_a_file_are_named(tmp_path, text, message):
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(UserError, match=f"mine.yaml.*{message}"):
        choose_hazards(tmp_path / "mine.yaml")


def test_an_unknown_kind_or_file_is_named(tmp_path):
    with pytest.raises(UserError, match="Did you mean 'cut_in'"):
        choose_hazards(kinds=["cutin"])
    with pytest.raises(UserError, match="no file of hazards"):
        choose_hazards(tmp_path / "absent.yaml")
