"""What tells one test from another, and one way of making a driver from another. Names play no part."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from drive_il.report.dashboard.results import Result, read_result
from drive_il.runs.folder import RUN_FILE, Run

# Keys of a run's identity that say how it was tested, and nothing of how it learned.
_OF_TEST = ("suite", "traffic", "traffic_driver", "weather", "test_towns", "episode")
# Those that make another driver of the same weights or law, with their defaults.
AT_THE_WHEEL = {"plan": "own", "point_estimates": False, "preference": None, "envelope": None, "law": {}}
_NOT_OF_RECIPE = (*_OF_TEST, *AT_THE_WHEEL, "command", "seed", "episodes", "tested_on", "fallback")
_MAY_NAME_RUNS = ("init", "expert")


def _text(value: Any) -> str:
    return json.dumps(value, sort_keys=True)


def setting_of(result: Result) -> str:
    """All that decides a test, but for how many episodes are drawn and by which seed."""
    identity = result.identity
    setting: dict[str, Any] = {key: identity.get(key) for key in (*_OF_TEST, "sim")}
    setting["suite"] = {key: value for key, value in identity.get("suite", {}).items() if key != "file"}
    if isinstance(towns := setting["test_towns"], dict):
        setting["test_towns"] = list(towns)  # their content, under whatever names
    setting["seconds"] = identity.get("budget", {}).get("episode_seconds")
    setting["files"] = identity.get("tested_on" if result.command == "train" else "data")
    if "tested_on" not in identity and setting["suite"].get("name") == "logs":
        setting["files"] = identity.get("data")
    return _text(setting)


def key_of_test(result: Result) -> tuple:
    assert result.scored is not None
    if result.command == "report":  # of the routes, an imported result keeps only their towns and number
        return result.suite, result.simulator, result.scored.samples, *result.scored.conditions
    if mean := result.references.get("mean"):  # its errors tell the frames, and the training frames too
        return result.suite, mean.samples, *(f"{one.value:.5g}" for one in mean.measures.values())
    return result.suite, result.simulator, setting_of(result)


def seed_of(origin: Result) -> str:
    """Of training. The seed of an `evaluate` only draws other episodes for the same driver."""
    return str(origin.identity.get("seed")) if origin.command == "train" else ""


def at_the_wheel(result: Result) -> dict[str, Any]:
    """Those of AT_THE_WHEEL that were changed. A preference is the number that was fitted."""
    identity = result.identity
    return {key: identity[key] for key, usual in AT_THE_WHEEL.items() if identity.get(key, usual) != usual}


class Recipes:
    """How each run's driver was made. A run that builds on another of these takes on that one's recipe."""

    def __init__(self, results: Sequence[Result]) -> None:
        trained = [one for one in results if one.command == "train"]
        self._by_weights = {one.weights: one for one in trained if one.weights}
        for one in results:
            driver = Run(Path(str(one.place("driver"))))
            if one.weights and one.weights not in self._by_weights and os.path.isfile(driver.path / RUN_FILE):  # noqa: PTH113
                origin = read_result(driver.path)
                if (origin.command, origin.weights) == ("train", one.weights):
                    self._by_weights[one.weights] = origin
        places = {
            os.path.normpath(place): one for one in trained for place in (str(one.config.get("out")), one.run)
        }
        links = {
            (one, key): places[place]
            for one in trained
            for key in _MAY_NAME_RUNS
            if (place := os.path.normpath(str(one.config.get(key)))) in places
        }
        # Seeds that each start from their own seed of an earlier recipe are seeds of the whole chain.
        shared = {earlier for (one, _), earlier in links.items() if seed_of(one) != seed_of(earlier)}
        self._chains = {link: earlier for link, earlier in links.items() if earlier not in shared}

    def origin(self, result: Result) -> Result:
        """The run that trained its policy, if that is among these or still where it was; else itself."""
        return result if result.command == "train" else self._by_weights.get(result.weights, result)

    def recipe(self, result: Result) -> str:
        origin, pixels = self.origin(result), result.identity.get("pixels", "auto")
        seated = at_the_wheel(result)
        if origin.command == "train":
            pixels = origin.identity.get("pixels", "auto") if pixels == "auto" else pixels
            return _text([self._training(origin, ()), pixels, seated])
        keys = ("driver", "records", *(() if result.weights else ("expert_speed",)))
        return _text([pixels, seated, *map(result.identity.get, keys)])

    def _training(self, result: Result, later: tuple[Result, ...]) -> dict[str, Any]:
        recipe = {key: value for key, value in result.identity.items() if key not in _NOT_OF_RECIPE}
        for key in _MAY_NAME_RUNS:
            if (earlier := self._chains.get((result, key))) and earlier not in later:
                recipe[key] = self._training(earlier, (*later, result))
        return {key: value for key, value in recipe.items() if value is not None}
