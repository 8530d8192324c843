"""Share episodes among CARLA servers, and play one again when its server fails."""

import contextlib
import functools
import threading
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import fields, replace
from typing import Any, TypeVar

import torch

from drive_il.compute.device import CPU
from drive_il.datasets.opendrive import parse_opendrive
from drive_il.errors import UserError, unknown
from drive_il.progress import tell
from drive_il.registry import register
from drive_il.scene.roadmap import RoadMap
from drive_il.scene.scene import Scene
from drive_il.sim.carla.messages import ServerFailure
from drive_il.sim.carla.server import NoServerError, Server
from drive_il.sim.carla.settings import Settings, check_wheel, launcher
from drive_il.sim.carla.simulator import CarlaSimulator, check_playable
from drive_il.sim.carla.towns import find_opendrive
from drive_il.sim.play import SERVER_FAILURE, PlayOne, Supervisor
from drive_il.sim.protocol import Episode, Simulator
from drive_il.world.roads import FAR

AHEAD = 3  # episodes for each server that may be begun before the oldest is handed over

Result = TypeVar("Result")


@register("sim", "carla")
class CarlaSupervisor(Supervisor):
    """`options` are Settings. Servers are held only while episodes play, so ours free the GPU in between."""

    def __init__(
        self, device: torch.device = CPU, top_speed: float = FAR, rendered: bool = False, **options: Any
    ) -> None:
        known = [field.name for field in fields(Settings)]
        for name in sorted(options.keys() - known):
            raise unknown("setting of sim=carla", name, known)
        self.settings = Settings(**options)
        self.lanes = self.settings.launch or len(self.settings.addresses)
        self.with_traffic: Callable[[Simulator, Sequence[Episode]], Simulator] = lambda simulator, _: (
            simulator
        )
        self._simulator = functools.partial(
            CarlaSimulator, device=device, top_speed=top_speed, rendered=rendered
        )

    def check(self, episodes: Sequence[Episode], towns: Sequence[str] = ()) -> None:
        """Every running server must have `towns`, and have or be able to build the episodes' maps."""
        check_playable(episodes)
        check_wheel()
        if self.settings.launch:
            launcher()
            return
        for number in range(self.lanes):
            with Server(self.settings, number) as server:
                _require_towns(server, towns)
            for road_map in dict.fromkeys(episode.road_map for episode in episodes):
                if road_map.name not in server.town_names:
                    find_opendrive(road_map)

    def towns(self, names: Sequence[str]) -> list[RoadMap]:
        """The first server's own."""
        with Server(self.settings) as server:
            _require_towns(server, names)
            try:
                texts = [self._persist(server, name, functools.partial(server.fetch, name)) for name in names]
            except ServerFailure as error:
                raise UserError(
                    f"The CARLA server at {server.address} failed to load a town: {error}."
                ) from error
        return [parse_opendrive(text, name) for text, name in zip(texts, names, strict=True)]

    def scenes(self, episodes: Sequence[Episode], play_one: PlayOne) -> Generator[Scene, None, None]:
        check_playable(episodes)
        running: deque[Future[Scene]] = deque()
        with _Crew(self.settings, min(self.lanes, len(episodes))) as crew:
            for episode in episodes:
                running.append(crew.submit(functools.partial(self._scene, episode, play_one)))
                if len(running) >= AHEAD * self.lanes:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()

    def _scene(self, episode: Episode, play_one: PlayOne, server: Server) -> Scene:
        def attempt() -> Scene:
            simulator = self._simulator([episode], server)
            scene = play_one(self.with_traffic(simulator, [episode]), episode)
            return replace(scene, info={**scene.info, "carla": simulator.facts})

        try:
            return self._persist(server, episode.name, attempt)
        except ServerFailure as error:
            info = {**episode.facts, "trips": [], SERVER_FAILURE: str(error)}
            return Scene(episode.name, "carla", 0, episode.road_map, weather=episode.weather, info=info)

    def _persist(self, server: Server, what: str, work: Callable[[], Result]) -> Result:
        attempt = 1
        while True:
            server.reach()
            try:
                return work()
            except ServerFailure as error:
                if server.is_stopping:
                    raise
                server.drop()
                tell(
                    f"CARLA at {server.address} failed on {what}, in attempt {attempt} of "
                    f"{self.settings.attempts}: {error}."
                )
                if attempt == self.settings.attempts:
                    server.reach()  # a server that is gone for good is no fault of this episode's
                    raise
            attempt += 1


def _require_towns(server: Server, names: Sequence[str]) -> None:
    server.reach()
    if missing := [name for name in names if name not in server.town_names]:
        raise UserError(
            f"The CARLA server at {server.address} has no town {missing[0]}; it has "
            f"{', '.join(server.town_names) or 'none'}. Import CARLA's additional maps, or add "
            f"towns=FOLDER, with {missing[0]}.xodr in it."
        )


class _Crew:
    """A thread for each server. One runs at a time, and the others meanwhile wait for their servers."""

    def __init__(self, settings: Settings, count: int) -> None:
        self._servers = [Server(settings, number) for number in range(count)]
        self._idle, self._working = deque(self._servers), set(self._servers)
        self._turn = threading.Lock()
        self._freed = threading.Condition(self._turn)
        self._threads = ThreadPoolExecutor(max(count, 1), "carla")
        self._lost: NoServerError | None = None
        for server in self._servers:
            server.turn = self._turn

    def __enter__(self) -> "_Crew":
        return self

    def __exit__(self, *error: object) -> None:
        with contextlib.ExitStack() as servers:
            for server in self._servers:
                servers.enter_context(server).stop()
            self._threads.shutdown(cancel_futures=True)
            for server in self._servers:
                server.turn = None

    def submit(self, work: Callable[[Server], Scene]) -> Future[Scene]:
        return self._threads.submit(self._run, work)

    def _run(self, work: Callable[[Server], Scene]) -> Scene:
        with self._turn:
            while True:
                self._freed.wait_for(lambda: self._idle or not self._working)
                if self._lost and not self._working:
                    raise self._lost
                server = self._idle.popleft()
                try:
                    return work(server)
                except NoServerError as error:
                    self._lost = error
                    self._working.remove(server)
                    if self._working and not server.is_stopping:
                        tell(f"The server at {server.address} is lost, and the others take its episodes.")
                finally:
                    if server in self._working:
                        self._idle.append(server)
                    self._freed.notify_all()
