import json

import numpy as np
import pytest
import shapely
from ngsim_text import (
    ARTERIAL,
    FOOT,
    FREEWAY,
    JUNCTIONS_X,
    LANE,
    US_101,
    cruise,
    freeway,
    read,
    scenes_of,
    street,
    text,
    vehicle,
)  # fmt: skip

from drive_il.datasets.ngsim import Ngsim
from drive_il.scene.roadmap import LaneKind, MarkingKind


def share_on_road(scene):
    """Of the corners of the boxes, by shapely."""
    lanes, strips = scene.road_map.lanes, []
    for lane in range(len(lanes)):
        points, width = lanes.centres[lane][:, :2], lanes.width[lanes.centres.owners() == lane]
        segments = shapely.linestrings(np.stack([points[:-1], points[1:]], axis=1))
        strips += list(shapely.buffer(segments, (width[1:] + width[:-1]) / 4, cap_style="flat"))
    every = max(1, len(scene.tracks.states) // 3000)
    x, y, _, heading, _ = scene.tracks.states[::every].T
    length, width, _ = scene.tracks.size[scene.tracks.rows()[0][::every]].T
    corners = np.array(
        [
            x + 1j * y + np.exp(1j * heading) * (a * length + b * 1j * width) / 2
            for a in (-1, 1)
            for b in (-1, 1)
        ]
    )
    road = shapely.union_all(strips).buffer(0.1)
    return shapely.contains_xy(road, corners.real, corners.imag).mean()


def driving(scene):
    lanes = scene.road_map.lanes
    return {lanes.ids[lane]: lane for lane in np.flatnonzero(lanes.kind == LaneKind.DRIVING)}


@pytest.mark.parametrize(
    "names", [FREEWAY, [name for name in FREEWAY if name != "Lane_ID"]], ids=["ids", "none"]
)
def test_freeway_lanes_lie_where_vehicles_drove(tmp_path, names):
    [scene] = scenes_of(tmp_path, text(freeway(), names))
    lanes, markings = scene.road_map.lanes, scene.road_map.markings
    assert driving(scene) == {"1": 0, "2": 1, "3": 2} and share_on_road(scene) == 1
    for lane in range(3):
        np.testing.assert_allclose(lanes.centres[lane][:, 1], -(6 + 12 * lane) * FOOT, atol=0.05)
    np.testing.assert_allclose(lanes.width[lanes.centres.owners() < 3], 12 * FOOT, atol=0.1)
    assert (lanes.left[:3].tolist(), lanes.right[:3].tolist()) == ([-1, 0, 1], [1, 2, -1])
    assert (markings.kind == MarkingKind.BROKEN).sum() == 2 and markings.yellow.sum() == 1


def test_ramps_join_the_auxiliary_lane_beside_the_through_lane(tmp_path):
    x = np.arange(100, 400, 1.5)
    y = -20.1 - 0.1 * (np.maximum(160 - x, 0) + np.maximum(x - 340, 0))
    weaving = vehicle(1, 1, x + 1j * y, np.select([x < 160, x > 340], [7, 8], 6), US_101)
    [scene] = scenes_of(tmp_path, text(weaving + cruise(2, 5, steps=330, epoch=US_101)))
    lanes, by_name = scene.road_map.lanes, driving(scene)
    links = {tuple(lanes.ids[lane].split("/")[0] for lane in link) for link in lanes.links}
    assert links == {("5", "5"), ("7", "7"), ("7", "6"), ("6", "8"), ("8", "8")}
    assert lanes.ids[lanes.left[by_name["6"]]].startswith("5/") and lanes.left[by_name["7/1"]] == -1
    assert share_on_road(scene) == 1


def test_an_arterial_gets_both_directions_cross_streets_and_turns(tmp_path):
    [scene] = scenes_of(tmp_path, text(street(), ARTERIAL, " ", header=False))
    lanes = scene.road_map.lanes
    turns = {lanes.ids[lane].split("/")[0] for lane in np.flatnonzero(lanes.junction == 1)}
    through = {f"{name}>{name}" for name in ("north-1", "north-2", "south-1", "south-2", "west-1", "east-1")}
    assert turns == through | {"north-1>west-1", "north-2>east-1", "east-1>south-2"}
    for lane in np.flatnonzero(lanes.junction > 0):
        assert (lanes.links == lane).sum(axis=0).tolist() == [1, 1]
        assert abs(lanes.centres[lane][:, 0].mean() - JUNCTIONS_X[lanes.junction[lane] - 1]) < 10
    for before, after in lanes.links:
        np.testing.assert_allclose(lanes.centres[before][-1], lanes.centres[after][0], atol=1e-3)
    south = lanes.centres[driving(scene)["south-2/2"]]
    assert (np.diff(south[:, 0]) < 0).all() and np.abs(south[:, 1] - 1.5 * LANE).max() < 0.3
    assert share_on_road(scene) > 0.998


def test_boxes_move_the_way_they_point_through_turns(tmp_path):
    [scene] = scenes_of(tmp_path, text(street(1), ARTERIAL))
    for track in np.split(scene.tracks.states, np.cumsum(scene.tracks.spans[:-1, 2])):
        centre = track[:, 0] + 1j * track[:, 1]
        slip = np.angle((centre[6:] - centre[:-6]) * np.exp(-1j * track[3:-3, 3]))
        assert np.abs(slip).max() < 0.35


def test_an_arterial_without_labels_still_holds_its_traffic(tmp_path):
    names = [name for name in ARTERIAL if name not in ("Lane_ID", "Int_ID", "Direction")]
    [scene] = scenes_of(tmp_path, text(street(2), names))
    assert {"north-1", "north-2", "south-1", "south-2"} <= set(driving(scene)) and share_on_road(
        scene
    ) > 0.995


@pytest.fixture(scope="module")
def cuts(samples):
    """The scenes and the expected values of each file that is claimed."""
    folder = samples / "ngsim"
    expected = json.loads((folder / "expected.json").read_text())
    parts = Ngsim().find(sorted(path for path in folder.rglob("*") if path.is_file()))
    names = [part.path.relative_to(folder).as_posix() for part in parts]
    assert set(names) == {name for name, wanted in expected.items() if "mean_speed_mps" in wanted}
    return {name: (read(folder / name), expected[name]) for name in names}


def test_every_sample_matches_its_expected_counts(cuts):
    for name, (scenes, wanted) in cuts.items():
        rows, duplicates = (sum(scene.info[key] for scene in scenes) for key in ("rows", "duplicate_rows"))
        assert (rows + duplicates, duplicates) == (wanted["rows"], wanted.get("exact_duplicate_rows", 0)), (
            name
        )
        tracks = [len(scene.tracks.ids) for scene in scenes]
        assert sorted(tracks) == sorted(wanted.get("tracks_by_recording", {"": wanted["tracks"]}).values())
        gaps = sum(len(scene.tracks.spans) for scene in scenes) - sum(tracks)
        assert gaps == wanted.get("gaps_inside_tracks", 0)
        speed = np.concatenate([scene.tracks.states[:, 4] for scene in scenes]).mean()
        assert speed == pytest.approx(wanted["mean_speed_mps"], rel=0.02)
        if "time_ms" in wanted:
            ends = [scene.info["start_ms"] + 100 * step for scene in scenes for step in (0, scene.steps - 1)]
            assert [min(ends), max(ends)] == wanted["time_ms"]


def test_every_sample_matches_its_expected_positions(cuts):
    for name, (scenes, wanted) in cuts.items():
        for sample in wanted.get("samples", []):
            found = []
            for scene in scenes:
                agent, step = scene.tracks.rows()
                named = np.array(scene.tracks.ids)[agent] == str(sample["id"])
                for row in np.flatnonzero(
                    named & (scene.info["start_ms"] + 100 * step.astype(int) == sample["time_ms"])
                ):
                    found.append((*scene.tracks.states[row, :2], scene.tracks.size[agent[row], 0]))
            [(x, y, length)] = found
            front_x, front_y = sample["front_xy_m"]
            centre = sample.get("centre_xy_m", [front_x - length / 2, y if front_y is None else front_y])
            np.testing.assert_allclose([x, y], centre, atol=0.01, err_msg=name)
        if first := wanted.get("first_row"):
            tracks = scenes[0].tracks
            assert tracks.ids[0] == str(first["id"])
            assert tracks.size[0, 0] == pytest.approx(first["length_m"], abs=1e-3)
            assert tracks.states[0, 0] == pytest.approx(first["front_x_m"] - first["length_m"] / 2, abs=0.01)


def test_the_samples_maps_hold_their_traffic_and_only_the_same_rows_share_an_id(cuts):
    scenes = [scene for scenes, _ in cuts.values() for scene in scenes]
    assert min(map(share_on_road, scenes)) > 0.999
    ids = [scene.id for scene in scenes]
    assert {name for name in ids if ids.count(name) > 1} == {
        cuts["peachtree/trajectories-24col.txt"][0][0].id
    }
