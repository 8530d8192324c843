"""Hazards as users write them, in YAML. docs/hazards.md describes each word."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import yaml

from drive_il.errors import UserError, unknown
from drive_il.sim.hazards.script import MAX_STEPS
from drive_il.world.roads import FAR

BUILT_IN = Path(__file__).with_name("built_in.yaml")
MAX_BYTES, MAX_DEPTH = 200_000, 10
MAX_HAZARDS, MAX_VARIANTS, MAX_ACTORS = 64, 8, 16

# The lanes that each kind of site offers.
LANES = {
    "road": ("own", "beside", "kerb", "across", "oncoming"),
    "junction": ("own", "crossing"),
    "turn": ("own", "oncoming"),
    "merge": ("own", "joining"),
}
KINDS = ("car", "van", "cyclist", "pedestrian", "obstacle")


class Span(NamedTuple):
    """A value that each episode draws evenly from a range."""

    low: float
    high: float

    def draw(self, rng: np.random.Generator) -> float:
        return float(rng.uniform(self.low, self.high))


ZERO = Span(0, 0)


@dataclass(frozen=True)
class When:
    metres: Span | None = None
    seconds: Span | None = None
    braking: Span | None = None
    after: Span = ZERO
    reached: Span = Span(-FAR, -FAR)  # noqa: RUF009


@dataclass(frozen=True)
class Gap:
    metres: Span = ZERO
    seconds: Span = ZERO


@dataclass(frozen=True)
class Step:
    when: When = When()
    speed: Span | None = None  # km/h; FAR is the limit
    lead: Gap | None = None
    meet: Span | None = None  # km/h
    rate: Span = Span(3, 3)  # noqa: RUF009
    join: Span = ZERO


@dataclass(frozen=True)
class Actor:
    kind: str = "car"
    lane: str = "own"
    start: Span | None = None
    aside: Span = ZERO
    askew: Span = ZERO
    count: Span = Span(1, 1)  # noqa: RUF009
    steps: tuple[Step, ...] = ()


@dataclass(frozen=True)
class Push:
    when: When = When(metres=ZERO)
    aside: Span = ZERO
    drift: Span = ZERO


@dataclass(frozen=True)
class Variant:
    """One form of a hazard."""

    site: str = "road"
    signal: str = "any"
    lights: str = "own"
    two_way: bool = False
    fallback: bool = False
    actors: tuple[Actor, ...] = ()
    push: Push | None = None


Hazards = dict[str, tuple[Variant, ...]]
Reader = Callable[[Any, str], Any]  # of a value, and where in the file it is


def read_hazards(path: Path) -> Hazards:
    document = _load(path)
    if not isinstance(document, dict) or not 0 < len(document) <= MAX_HAZARDS:
        raise UserError(f"{path} must map the names of 1 to {MAX_HAZARDS} hazards to their descriptions.")
    hazards = {}
    for name, value in document.items():
        if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z]\w{0,39}", name, re.ASCII):
            raise UserError(f"{path}: {_shown(name)} is no name of up to 40 letters, digits and underscores.")
        where = f"{path}: {name}"
        hazards[name] = _VARIANTS(value, where) if isinstance(value, list) else (_VARIANT(value, where),)
        if not hazards[name]:
            raise UserError(f"{where} is an empty list.")
    return hazards


class _Loader(yaml.SafeLoader):
    """Refuses what would be costly to expand, or lost in silence."""

    depth = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        mark = self.peek_event().start_mark
        if self.check_event(yaml.AliasEvent):
            raise yaml.MarkedYAMLError(problem="aliases are not allowed", problem_mark=mark)
        if self.depth >= MAX_DEPTH:
            raise yaml.MarkedYAMLError(problem=f"nested over {MAX_DEPTH} deep", problem_mark=mark)
        self.depth += 1
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        mapping = super().construct_mapping(node, deep)
        if len(mapping) < len(node.value):
            raise yaml.MarkedYAMLError(problem="a key is given twice", problem_mark=node.start_mark)
        return mapping


def _load(path: Path) -> Any:
    if not path.is_file():
        raise UserError(f"There is no file of hazards at {path}.")
    if path.stat().st_size > MAX_BYTES:
        raise UserError(f"{path} is over the limit of {MAX_BYTES:,} bytes for a file of hazards.")
    try:
        return yaml.load(path.read_bytes(), _Loader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise UserError(f"{path}, line {line}: {error.problem}.") from error
    except (yaml.YAMLError, OSError, ValueError, LookupError, AttributeError) as error:  # as under a bad tag
        raise UserError(f"{path} cannot be read as YAML: {str(error).splitlines()[0][:200]}") from error


def _shown(value: Any) -> str:
    return f"{value!r:.60}" if not isinstance(value, int) or abs(value) < 1e60 else "a huge number"


def _span(least: float, most: float, whole: bool = False, **words: float) -> Reader:
    def read(value: Any, where: str) -> Span:
        if isinstance(value, str) and value in words:
            return Span(words[value], words[value])
        ends = value if isinstance(value, list) and len(value) == 2 else [value, value]
        numbers = all(type(end) is int or (type(end) is float and not whole) for end in ends)
        if not numbers or not least <= ends[0] <= ends[1] <= most:
            number = f"{'whole ' * whole}number from {least:g} to {most:g}"
            forms = ", or ".join([f"a {number}", "a range [low, high] of them", *words])
            raise UserError(f"{where} must be {forms}; not {_shown(value)}.")
        return Span(*ends)

    return read


def _word(what: str, known: Collection[str]) -> Reader:
    def read(value: Any, where: str) -> str:
        if not isinstance(value, str) or value not in known:
            raise UserError(f"{where}: {unknown(what, _shown(value).strip(chr(39)), known)}")
        return value

    return read


def _flag(value: Any, where: str) -> bool:
    if not isinstance(value, bool):
        raise UserError(f"{where} must be true or false, not {_shown(value)}.")
    return value


def _list(read_item: Reader, most: int) -> Reader:
    def read(value: Any, where: str) -> tuple:
        if not isinstance(value, list) or len(value) > most:
            raise UserError(f"{where} must be a list of at most {most}.")
        return tuple(read_item(item, f"{where}[{index}]") for index, item in enumerate(value))

    return read


def _section(
    make: type, fault_of: Callable[[Any], str | None] = lambda made: None, /, **keys: Reader
) -> Reader:
    def read(value: Any, where: str) -> Any:
        if not isinstance(value, Mapping):
            raise UserError(f"{where} must hold keys, such as {next(iter(keys))}; not {_shown(value)}.")
        known = [_word("key", keys)(key, where) for key in value]
        made = make(**{key: keys[key](value[key], f"{where}.{key}") for key in known})
        if fault := fault_of(made):
            raise UserError(f"{where} {fault}.")
        return made

    return read


def _step_fault(step: Step) -> str | None:
    gaits = sum(gait is not None for gait in (step.speed, step.lead, step.meet))
    return "needs exactly one of speed, lead and meet" if gaits != 1 else None


def _actor_fault(actor: Actor) -> str | None:
    if actor.start is None and not (actor.lane == "own" and actor.steps and actor.steps[0].lead):
        return "needs a start, unless it leads in the lane 'own' from its first step"
    if actor.lane not in ("own", "beside", "kerb") and any(
        step.lead or step.join.high for step in actor.steps
    ):
        return "can lead or join only from the lanes own, beside and kerb"
    if actor.kind == "pedestrian" and any(step.speed and step.speed.high == FAR for step in actor.steps):
        return "is a pedestrian, so it needs a speed in km/h and not the limit"
    return None


def _push_fault(push: Push) -> str | None:
    ends = (*push.aside, *push.drift)
    return "needs an aside or a drift, both to the same side" if (min(ends) < 0) == (max(ends) > 0) else None


def _variant_fault(variant: Variant) -> str | None:
    if not variant.actors and not variant.push:
        return "needs actors or a push"
    if sum(actor.count.high for actor in variant.actors) > MAX_ACTORS:
        return f"has over {MAX_ACTORS} actors"
    if variant.site != "road" and (variant.two_way or variant.push):
        return "can have two_way or a push only at a road site"
    for actor in variant.actors:
        if actor.lane not in LANES[variant.site]:
            return f"has no lane '{actor.lane}'; a {variant.site} site has: {', '.join(LANES[variant.site])}"
    return None


_NEARNESS = {"metres": _span(-50, 150), "seconds": _span(0, 20), "braking": _span(0.5, 10)}
_STEP = _section(
    Step,
    _step_fault,
    when=_section(When, after=_span(0, 120), reached=_span(-120, 150), **_NEARNESS),
    speed=_span(0, 150, limit=FAR),
    lead=_section(Gap, metres=_span(-30, 60), seconds=_span(0, 5)),
    meet=_span(1, 150),
    rate=_span(0.1, 10),
    join=_span(0, 5),
)
_ACTOR = _section(
    Actor,
    _actor_fault,
    kind=_word("kind", KINDS),
    lane=_word("lane", {lane for lanes in LANES.values() for lane in lanes}),
    start=_span(-120, 100),
    aside=_span(-10, 10),
    askew=_span(-180, 180),
    count=_span(1, MAX_ACTORS, whole=True),
    steps=_list(_STEP, MAX_STEPS),
)
_VARIANT = _section(
    Variant,
    _variant_fault,
    site=_word("site", LANES),
    signal=_word("signal", ("any", "light", "none")),
    lights=_word("setting of the lights", ("own", "both", "dark")),
    two_way=_flag,
    fallback=_flag,
    actors=_list(_ACTOR, MAX_ACTORS),
    push=_section(
        Push,
        _push_fault,
        when=_section(When, **_NEARNESS),
        aside=_span(-4, 4),
        drift=_span(-6, 6),
    ),
)
_VARIANTS = _list(_VARIANT, MAX_VARIANTS)
