"""Write docs/reference/ from the headers, the Python package and the commands' help.

usage: reference.py BUILD_DIR [FOLDER]     with that build's Python package on PYTHONPATH
"""

import sys
from pathlib import Path

from reference_pages.commands import commands_page
from reference_pages.cpp import cpp_page
from reference_pages.python import python_page
from reference_pages.steps import steps_page

ROOT = Path(__file__).resolve().parent.parent
PAGES = {"python": python_page, "cpp": cpp_page, "steps": steps_page, "commands": commands_page}

if __name__ == "__main__":
    folder = Path(sys.argv[2]) if len(sys.argv) > 2 else ROOT / "docs/reference"
    folder.mkdir(exist_ok=True)
    for name, page in PAGES.items():
        parts = [
            "<!-- Written by scripts/reference.py from the source. -->",
            *page(Path(sys.argv[1])),
        ]
        (folder / f"{name}.md").write_text("\n\n".join(filter(None, parts)) + "\n")
