"""Put moments of stored scenes back into a World, so that sensors can look at them again."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from drive_il.compute.device import CPU
from drive_il.compute.kernel import kernel
from drive_il.compute.random import mix
from drive_il.compute.table import Array, Table, record
from drive_il.drivers.expert import LABEL, PATH_POINTS, shift_label
from drive_il.drivers.walkers import add_walker
from drive_il.scene.scene import STEP_S, Scene
from drive_il.sim.protocol import Shift
from drive_il.sim.recorder import KEPT_RANGE_M
from drive_il.world.dynamics import MAX_CURVATURE, place, roll, shows_brake_lights
from drive_il.world.faults import fault_number
from drive_il.world.guidance import place_on
from drive_il.world.state import World
from drive_il.world.weather import weather_index

f32, i32, i8 = np.float32, np.int32, np.int8

# Which moment to show, and how to change it. All zeros but `moment` shows it as it was.
VIEW = record(
    moment=np.int64,
    left=f32,  # metres to move the seat's car
    turn=f32,  # radians to turn it, to the left
    ahead=f32,  # metres to move it along its path
    faster=f32,  # m/s to add to its speed
    walker=(
        f32,
        2,
    ),  # add a pedestrian this far along the path, unless 0, and this far from it, away from the kerb
    appearance=i32,  # seeds all colours afresh, with `weather`, unless 0
    look=i32,  # of the added pedestrian
    weather=i8,
    forget=i8,  # its past is shown as if it had stood where it is
)
MOMENT = record(
    frame=i32,
    row=i32,
    step=i32,  # of its drive
    route=(i32, 2),  # as in a SEAT
    place=f32,
    speed=f32,
    label=(f32, LABEL.itemsize // 4),
    command=i8,
    labelled=i8,
)
_FRAME = record(rows=(i32, 2), lights=(i32, 2), map=i32, weather=i8, offside=i8, appearance=i32, step=i32)
_ROW = record(state=(f32, 5), speed_before=f32, agent=i32)
_AGENT = record(size=(f32, 3), look=i32, kind=i8)


class _Stored(NamedTuple):
    moments: Array
    frames: Array
    rows: Array
    agents: Array
    lights: Array
    routes: Array


class _Past:
    """A World's `past` in a replay. It bends towards a shifted pose, and stretches to fit a new speed."""

    BENDING_S = 2.0

    def __init__(self, moments: np.ndarray, rows: np.ndarray, world: World) -> None:
        self.places = rows["state"][moments["row"], :2].view(np.complex64)[:, 0]
        self.steps = moments["step"]
        self.bodies, self.seats, self.views = world.bodies, world.seats, np.zeros(0, VIEW)

    def __call__(self, steps_back: range) -> torch.Tensor:
        moment, count = self.views["moment"][:, None], len(self.views)
        own = self.seats["world"][:count], self.seats["agent"][:count]
        x, y, cos, sin = (self.bodies[name][own].cpu().numpy() for name in ("x", "y", "cos", "sin"))
        now, forward = (x + 1j * y)[:, None], (cos + 1j * sin)[:, None]
        back = np.minimum(steps_back, self.steps[moment])
        legs = -np.diff(self.places[moment - back], axis=1, prepend=self.places[moment])
        lengths = np.abs(legs)
        ways = np.where(lengths > 1e-2, legs / lengths.clip(min=1e-2), forward)
        lengths = (lengths + self.views["faster"][:, None] * STEP_S * np.diff(back, prepend=0)).clip(min=0)
        unshifting = 1j * forward * self.views["left"][:, None] * (STEP_S * back / self.BENDING_S).clip(max=1)
        places = now - (np.cumsum(ways * lengths, axis=1) + unshifting) * (self.views["forget"][:, None] == 0)
        return torch.view_as_real(torch.from_numpy(places.astype(np.complex64))).to(
            self.seats["agent"].device
        )


class Replay:
    """Scenes with drives, decoded. Moments are numbered scene by scene, drive by drive, step by step.

    `show` fills `world`, whose seat i sits in world i, and `labels`.
    """

    def __init__(self, scenes: Sequence[Scene], batch: int, device: torch.device) -> None:
        road_maps = {
            road_map: index for index, road_map in enumerate(dict.fromkeys(s.road_map for s in scenes))
        }
        parts: list[_Stored] = []
        counts = np.zeros(len(_Stored._fields), int)
        for scene in scenes:
            parts.append(_decode(scene, road_maps[scene.road_map], _Stored(*counts)))
            counts += [len(table) for table in parts[-1]]
        stored = _Stored(
            *(np.concatenate(tables, dtype=tables[0].dtype) for tables in zip(*parts, strict=True))
        )
        parts.clear()
        self.moments: np.ndarray = stored.moments
        lights = torch.from_numpy(np.append(stored.lights, i8(0))).to(device)
        self.world = World(
            list(road_maps), batch, int(np.diff(stored.frames["rows"]).max()) + 1, batch, device
        )
        self.world.routes = routes = torch.from_numpy(stored.routes).to(device)
        self._stored = _Stored(*(Table(table, device) for table in stored[:-2]), lights, routes)  # type: ignore[call-arg]
        self.labels = Table.zeros(LABEL, batch, device)
        self._views = Table.zeros(VIEW, batch, device)
        self.world.past = self._past = _Past(stored.moments, stored.rows, self.world)
        shifts = [Shift(**scene.info.get("shift", {})) for scene in scenes]
        faults = [(fault_number(fault), onset) for fault, onset in shifts]
        self._faults = (
            np.repeat(faults, [scene.steps for scene in scenes], axis=0) if np.any(faults) else None
        )

    def label(self, name: str) -> np.ndarray:
        """(moments, values): a field of LABEL, flat."""
        first = LABEL.fields[name][1] // 4  # type: ignore[index]
        return self.moments["label"][:, first : first + LABEL[name].itemsize // 4]

    def show(self, views: np.ndarray) -> None:
        """`views` is (at most batch,) VIEW."""
        if len(views) and not (views["moment"].min() >= 0 and views["moment"].max() < len(self.moments)):
            raise IndexError(f"there are {len(self.moments)} moments")
        world, self._past.views = self.world, views
        self._views.write(slice(len(views)), views)
        if self._faults is not None:
            world.faults = torch.from_numpy(self._faults[self.moments["frame"][views["moment"]]]).to(
                world.device
            )
        _fill(
            len(views),
            world.device,
            self._views,
            self._stored,
            world.settings,
            world.bodies,
            world.lights,
            world.seats,
            self.labels,
        )


def _decode(scene: Scene, map_index: int, before: _Stored) -> _Stored:
    """A scene's share of the tables, given how many rows they have `before` it."""
    tracks = scene.tracks
    assert tracks is not None
    agent, step = tracks.rows()
    order = np.argsort(step, kind="stable")
    rows = np.zeros(len(order), _ROW)
    speed = tracks.states[:, 4]
    speed_before = np.where(
        (np.diff(agent, prepend=-1) == 0) & (np.diff(step, prepend=0) == 1), np.roll(speed, 1), speed
    )
    rows["state"], rows["speed_before"], rows["agent"] = (
        tracks.states[order],
        speed_before[order],
        agent[order] + before.agents,
    )
    agents = np.zeros(len(tracks.ids), _AGENT)
    agents["size"], agents["look"], agents["kind"] = tracks.size, tracks.look, tracks.kind

    lights = (
        np.zeros((scene.steps, len(scene.road_map.signals)), i8) if scene.lights is None else scene.lights
    )
    frames = np.zeros(scene.steps, _FRAME)
    frames["step"], frames["offside"] = np.arange(scene.steps), -1 if scene.road_map.left_hand_traffic else 1
    both_ends = frames["step"][:, None] + [0, 1]
    frames["rows"] = np.searchsorted(step[order], both_ends) + before.rows
    frames["lights"] = both_ends * lights.shape[1] + before.lights
    frames["map"], frames["weather"], frames["appearance"] = (
        map_index,
        weather_index(scene.weather),
        scene.appearance_seed,
    )

    parts, routes, first_point = [], [], before.routes
    now_at = np.empty_like(order)
    now_at[order] = np.arange(len(order))
    for seat, drive in enumerate(scene.drives):
        own = now_at[scene.own_rows(seat)]
        labels, moments = np.zeros(drive.steps, LABEL), np.zeros(drive.steps, MOMENT)
        labels["action"], labels["path"], labels["pace"] = drive.label, drive.path, drive.pace
        moments["step"], moments["labelled"] = (
            np.arange(drive.steps),
            1 if drive.labelled is None else drive.labelled,
        )
        moments["frame"], moments["row"] = (
            moments["step"] + drive.first_step + before.frames,
            own + before.rows,
        )
        routes.append(np.ascontiguousarray(drive.route[:, :2], f32))
        moments["route"] = first_point, (first_point := first_point + len(drive.route))
        _place_on_route(1, CPU, routes[-1], rows["state"][own], moments)
        moments["command"], moments["speed"] = drive.command, rows["state"][own, 4]
        moments["label"] = labels.view(f32).reshape(drive.steps, -1)
        parts.append(moments)
    moments = np.concatenate(parts, dtype=MOMENT)
    return _Stored(moments, frames, rows, agents, lights.reshape(-1), np.concatenate(routes))


@kernel(item_us=5)
def _place_on_route(_: int, line: Array, states: Array, moments: Array) -> None:
    place = 0.0
    for step in range(len(moments) if len(line) > 1 else 0):
        moments[step].place = place = place_on(line, place, states[step, 0], states[step, 1])


@kernel(item_us=1.5)
def _fill(
    world: int,
    views: Array,
    stored: _Stored,
    settings: Array,
    bodies: Array,
    lights: Array,
    seats: Array,
    labels: Array,
) -> None:
    view, setting, seat, label = views[world], settings[world], seats[world], labels[world]
    moment = stored.moments[view.moment]
    frame, own = stored.frames[moment.frame], stored.rows[moment.row].state
    seat.world, seat.active, seat.command = world, 1, moment.command
    seat.route[0], seat.route[1], seat.place = moment.route[0], moment.route[1], moment.place + view.ahead
    setting.map, setting.active, setting.step, setting.seats = frame.map, 1, frame.step, 1
    setting.weather = view.weather if view.appearance else frame.weather
    setting.appearance = view.appearance if view.appearance else frame.appearance
    for signal in range(frame.lights[1] - frame.lights[0]):
        lights[world, signal] = stored.lights[frame.lights[0] + signal]

    count = 0
    for index in range(frame.rows[0], frame.rows[1]):
        row = stored.rows[index]
        state = row.state
        if (state[0] - own[0]) ** 2 + (state[1] - own[1]) ** 2 < KEPT_RANGE_M**2:
            body, agent = bodies[world, count], stored.agents[row.agent]
            place(body, state[0], state[1], state[2], state[3])
            body.speed, body.braking = state[4], shows_brake_lights(row.speed_before, state[4])
            body.acceleration = (state[4] - row.speed_before) / STEP_S
            body.length, body.width, body.height = agent.size[0], agent.size[1], agent.size[2]
            body.kind, body.look = (
                agent.kind,
                mix(agent.look, view.appearance) if view.appearance else agent.look,
            )
            if index == moment.row:
                seat.agent = count
            count += 1
    for empty in range(count, setting.agents):
        bodies[world, empty].kind = 0
    setting.agents = count

    values = moment.label
    label.action[0], label.action[1] = values[0], values[1]
    for index in range(PATH_POINTS):
        label.path[index, 0], label.path[index, 1] = values[2 + 2 * index], values[3 + 2 * index]
    for index in range(3):
        label.pace[index] = values[2 + 2 * PATH_POINTS + index]
    car = bodies[world, seat.agent]
    if view.walker[0] > 0:
        speed, look = max(car.speed + view.faster, 0.0), view.look
        add_walker(
            bodies[world, count], label, car, speed, view.walker[0], view.walker[1] * frame.offside, look
        )
        setting.agents += 1
    if view.left != 0 or view.turn != 0 or view.faster != 0 or view.ahead != 0 or view.walker[0] > 0:
        roll(car, view.ahead, min(max(label.action[1], -MAX_CURVATURE), MAX_CURVATURE))
        place(car, car.x - view.left * car.sin, car.y + view.left * car.cos, car.z, car.heading + view.turn)
        car.speed = max(car.speed + view.faster, 0.0)
        shift_label(label, view.left, view.turn, car.speed, car.speed - moment.speed, view.ahead)
