"""What MkDocs does to a page, so that the page can also be read as plain Markdown."""

import re

import click

from hitopk.cli._app import COMMANDS, app


def on_page_markdown(markdown, **_):
    """Fill in the reference, and leave just the text of links to files outside the site."""
    markdown = markdown.replace("<!-- commands -->", "\n".join(map(help_of, COMMANDS)))
    markdown = re.sub(r"<!-- (::: \S+) -->", r"\1", markdown)
    return re.sub(r"\[([^]]*)\]\(\.\./[^)]*\)", r"\1", markdown)


def help_of(name):
    command = app.get_command(click.Context(app), name)
    text = command.get_help(click.Context(command, info_name=f"hitopk {name}", terminal_width=90))
    return f"## {name}\n\n```text\n{text}\n```\n"
