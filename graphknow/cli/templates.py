"""Templates on a terminal."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from graphknow.cli.output import echo, one_line, print_json
from graphknow.cli.tables import print_heading, screen_width, wrap

if TYPE_CHECKING:
    from graphknow.model.templates import Template


def print_templates(templates: Sequence[Template], as_json: bool) -> None:
    """How each is called, what it answers, and what its parameters mean."""
    if as_json:
        print_json(templates)
        return
    for template in templates:
        print_heading(template.usage)
        described = [f"{each.name}: {each.description}" for each in template.parameters if each.description]
        for text in filter(None, (template.purpose, *described)):
            for line in wrap(one_line(text), screen_width() - 2):
                echo("  " + line)
