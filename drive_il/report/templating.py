"""The templates of every page. They escape what they are given."""

import functools

import jinja2

from drive_il.report import doubts, task_words, words
from drive_il.scene.drawing import AGENTS, SEAT


@functools.cache
def template_named(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("drive_il.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    shared = {
        "words": words,
        "doubts": doubts,
        "task_words": task_words,
        "agent_colours": AGENTS,
        "seat_colour": SEAT,
    }
    environment.globals.update(shared)
    return environment.get_template(name)
