"""The page on the commands, from their help."""

import re
from pathlib import Path

from built_api import output_of

from .markdown import Parts, code, prose, table


def command_section(build: Path, program: str, *subcommand: str) -> Parts:
    text = output_of(build / "bin" / program, *subcommand, "--help")
    description, usage = text.splitlines()[:2]
    yield f"## {' '.join([program, *subcommand])}"
    yield f"{description.rstrip('.')}: {code(usage.removeprefix('Usage: '))}"
    rows = []
    # An argument's help starts in column 30, and on the next line if the argument is too long.
    for entry in re.findall(r"^  (\S.*(?:\n {30}.*)?)", text, re.M):
        line, meaning = entry.split("\n") if "\n" in entry else (entry[:28], entry[28:])
        names, _, value = line.strip().partition(" ")
        for choices in re.findall(r"{(.*?)}", value):
            meaning += f". It is one of {', '.join(map(code, choices.split(',')))}"
        default = "".join(map(code, re.findall(r"=(\S+)", value)))
        takes_value = " VALUE" if value and names.startswith("-") else ""
        if names not in ("-h,--help", "--version"):
            rows.append((code(names.replace(",", ", ") + takes_value), default, prose(meaning)))
    yield table(["Argument", "Default", "Meaning"], rows)


def commands_page(build: Path) -> Parts:
    yield "# Command reference"
    yield (
        "Both programs also take `--help` and `--version`. Results go to standard output, and\n"
        "progress and warnings to standard error. The exit status is 0 for success, 1 for bad\n"
        "data or a failed run, and 2 for bad usage."
    )
    yield from command_section(build, "folder2lmdb")
    listing = output_of(build / "bin/stoker", "--help").split("Subcommands:")[1]
    for name in re.findall(r"^  (\w+)", listing, re.M):
        yield from command_section(build, "stoker", name)
