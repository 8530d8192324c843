import gc
from pathlib import Path

import pytest
from carla_standin import Server, serve
from hypothesis import settings

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")
gc.set_threshold(50_000)  # each full collection walks all of PyTorch's and Numba's objects


def pytest_addoption(parser):
    group = parser.getgroup("carla", "the real CARLA server for `-m carla_server`, whose world gets replaced")
    group.addoption("--carla-host", default="127.0.0.1")
    group.addoption("--carla-port", type=int, help="its RPC port, usually 2000")


def pytest_collection_modifyitems(config, items):
    """These tests run only when `-m` names them, so that no other expression reaches a real server."""
    for marker in ("carla_server", "long"):
        if marker not in config.getoption("markexpr"):
            config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker(marker)])
            items[:] = [item for item in items if not item.get_closest_marker(marker)]


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    """Conversions stay out of the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DRIVE_IL_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="module", autouse=True)
def _no_charts(request):
    """They and many replays take longer than most small runs do, so only the tests of pages draw them."""
    with pytest.MonkeyPatch.context() as patch:
        if request.path.parent.name in (
            "algorithms",
            "calibration",
            "evaluation",
            "models",
            "workflows",
            "tests",
        ):
            patch.setattr("drive_il.report.curves.Figure.savefig", lambda *arguments, **options: None)
            patch.setattr("drive_il.report.episodes.MAX_FAILURES", 1)
        yield


@pytest.fixture
def no_plugins(monkeypatch):
    """Other tests' parts would be sent along to a new process."""
    from drive_il import plugins, registry
    from drive_il.workflows.parts import users_parts

    monkeypatch.setattr(plugins, "_loaded", [])
    for kind, name, _ in users_parts():
        monkeypatch.delitem(registry._parts[kind], name)


@pytest.fixture(scope="session")
def carla_towns():
    """The folder of CARLA's town maps, which are read in place."""
    folder = Path(__file__).parents[2] / "shared" / "carla" / "towns"
    if not folder.is_dir():
        pytest.skip("CARLA's town maps are not in ../shared/carla/towns")
    return folder


@pytest.fixture(scope="session")
def samples():
    """The folder of Waymo, Lyft, NGSIM and Udacity samples. They are other people's, so it may be absent."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip(f"no sample logs in {folder}")
    return folder


@pytest.fixture(scope="session")
def carla_standin(tmp_path_factory):
    """A stand-in that all tests share. Its Town01 and Town02 are generated, so they need no samples."""
    from drive_il.datasets.towns import town_opendrive

    pytest.importorskip("carla")
    folder = tmp_path_factory.mktemp("carla_towns")
    for seed in (1, 2):
        (folder / f"Town{seed:02}.xodr").write_text(town_opendrive(seed, blocks=2))
    with serve(folder) as server:
        yield server


@pytest.fixture(scope="session")
def real_carla(pytestconfig):
    """The user's own server. A test that asks for it directly must be marked `carla_server`."""
    port = pytestconfig.getoption("carla_port")
    if port is None:
        pytest.fail("Name the server: pytest -m carla_server --carla-port=2000 [--carla-host=HOST]", False)
    return Server(pytestconfig.getoption("carla_host"), port, None)


@pytest.fixture(
    scope="session", params=["carla_standin", pytest.param("real_carla", marks=pytest.mark.carla_server)]
)
def carla_server(request):
    """A server with a Town01 and a Town02: the stand-in, or a real one under `pytest -m carla_server`."""
    return request.getfixturevalue(request.param)
