"""Generate docs/commands.md from the help text. tests/docs/test_docs.py checks the result."""

import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import typer

from rmir.cli.application import build_root_command

PAGE = Path(__file__).resolve().parent.parent / "docs/commands.md"

# An option with identical help in at least this many commands is listed once.
MIN_SHARED_COUNT = 3

# The commands that each page of the manual covers.
GUIDES = {
    "detection.md": ["detect", "index", "background build"],
    "briefing.md": ["briefing"],
    "browsing.md": ["events", "topics", "show", "explain", "merge", "move", "split", "rename"],
    "languages.md": ["glossary"],
    "search.md": ["search"],
    "reports.md": ["report", "export"],
    "monitoring.md": ["watch", "track"],
    "experiments.md": [
        "evaluate",
        "tune",
        "novelty",
        "thesis",
        "background compare",
        "link",
        "segment",
    ],
    "stores.md": ["info", "copy", "remove"],
    "elasticsearch.md": ["kibana"],
}
GUIDE_BY_COMMAND = {name: page for page, names in GUIDES.items() for name in names}

HEADER = """\
<!-- Written by scripts/document_commands.py. Change the help text, and run it again. -->

# Commands

This page repeats `rmir COMMAND --help`. Options follow the command's name, and `rmir --version`
prints the version. [Output and exit codes](detection.md#output-and-exit-codes) apply to all."""


class Parameter(NamedTuple):
    name: str
    usage: str
    meaning: str
    default: str


def get_commands() -> dict[str, typer.core.TyperCommand]:
    commands = {
        f"{name} {subcommand_name}".strip(): command
        for name, group in build_root_command().commands.items()
        for subcommand_name, command in getattr(group, "commands", {"": group}).items()
    }
    # Raises ValueError for a command that is missing from GUIDES.
    return {name: commands[name] for name in sorted(commands, key=list(GUIDE_BY_COMMAND).index)}


def get_parameters(command: typer.core.TyperCommand) -> list[Parameter]:
    context = typer.Context(command)
    rows = []
    for parameter in command.params:
        if record := parameter.get_help_record(context):
            usage, text = record
            meaning, _, metadata = text.removesuffix("]").partition("  [")
            default_match = re.search(r"default: \(?(.*?)\)?(?:;|$)", metadata)
            default = (
                "required" if parameter.required else default_match[1] if default_match else ""
            )
            usage = re.sub(r" <(str|path|list\[\w+\])>$", "", usage)
            rows.append(Parameter(max(parameter.opts, key=len), usage, meaning, default))
    return rows


def format_table(rows: list[Parameter]) -> str:
    lines = ["| argument or option | meaning | default |", "|---|---|---|"]
    for row in rows:
        cells = [f"`{row.usage}`", row.meaning, re.sub(r"(\$\w+)", r"`\1`", row.default)]
        lines.append("| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |")
    return "\n".join(lines)


def format_command_link(name: str) -> str:
    return f"[{name}](#{name.replace(' ', '-')})"


def format_guide_link(name: str) -> str:
    title = PAGE.with_name(GUIDE_BY_COMMAND[name]).read_text(encoding="utf-8").partition("\n")[0]
    return f"[{title.removeprefix('# ')}]({GUIDE_BY_COMMAND[name]})"


def build_section(
    name: str, command: typer.core.TyperCommand, shared: list[Parameter]
) -> list[str]:
    rows = get_parameters(command)
    specific_rows = [row for row in rows if row not in shared]
    examples = command.epilog.partition("Examples:\n")[2]
    parts = [f"## {name}", command.help, *([format_table(specific_rows)] if specific_rows else [])]
    return [*parts, f"```text\n{examples}\n```", f"See {format_guide_link(name)}."]


def render_page() -> str:
    commands = get_commands()
    commands_by_option = defaultdict(list)
    for name, command in commands.items():
        for row in get_parameters(command):
            commands_by_option[row].append(name)
    shared = [
        row
        for row, names in commands_by_option.items()
        if row.name[0] == "-" and len(names) >= MIN_SHARED_COUNT
    ]
    groups = defaultdict(list)
    for row in shared:
        groups[tuple(commands_by_option[row])].append(row)

    contents = ["| command | job |", "|---|---|"]
    contents += [
        f"| {format_command_link(name)} | {command.help.splitlines()[0]} |"
        for name, command in commands.items()
    ]
    parts = [HEADER, "\n".join(contents), "## Shared options"]
    for names, rows in sorted(groups.items(), key=lambda group: -len(group[0])):
        excluded = [name for name in commands if name not in names]
        if len(excluded) < len(names):
            scope = "every command" + (
                f" but {', '.join(map(format_command_link, excluded))}" if excluded else ""
            )
        else:
            scope = ", ".join(map(format_command_link, names))
        parts += [f"For {scope}:", format_table(rows)]
    for name, command in commands.items():
        parts += build_section(name, command, shared)
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(render_page(), encoding="utf-8", newline="\n")
