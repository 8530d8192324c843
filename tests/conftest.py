from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    """Conversions stay out of the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DRIVE_IL_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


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
