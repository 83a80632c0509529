"""Run clang-tidy on every C++ file of a build, and remember which ones passed.

usage: tidy.py COMPILE_COMMANDS CACHE_DIR JOBS
"""

import hashlib
import json
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# Before release 22, clang-tidy also searches the system's headers, which takes three times as long.
TIDY = "clang-tidy-22"
# These hold for the whole core, which parses all untrusted sizes, but for the kernels. There, as in
# the tests and the programs, sizes are already within their limits.
CORE_ONLY = [
    "bugprone-exception-escape",
    "bugprone-implicit-widening-of-multiplication-result",
    "bugprone-narrowing-conversions",
]


def fingerprint(entry: dict[str, str]) -> str:
    """A hash of the checks, the flags, and the project's files that this one includes."""
    command = shlex.split(entry["command"])
    flags = command[: command.index("-o")]
    rule = subprocess.check_output(
        [*flags, "-MM", entry["file"]], cwd=entry["directory"], text=True
    )
    sources = [Path(entry["directory"], name) for name in shlex.split(rule.replace("\\\n", ""))[1:]]
    texts = [
        " ".join(flags + checks_off(entry)),
        *(path.read_text() for path in [ROOT / ".clang-tidy", *sources]),
    ]
    return hashlib.sha256("\0".join(texts).replace(str(ROOT), "").encode()).hexdigest()


def uses_libtorch(entry: dict[str, str]) -> bool:
    return "/torch/csrc/" in entry["command"]


def checks_off(entry: dict[str, str]) -> list[str]:
    is_kernel = "hwy/foreach_target.h" in Path(entry["file"]).read_text()
    in_core = "/stoker_core.dir/" in entry["command"] and not is_kernel
    return [] if in_core else CORE_ONLY


def passes(entry: dict[str, str], database: Path, cache: Path) -> bool:
    stamp = cache / fingerprint(entry)
    if stamp.exists():
        return True
    command = [
        TIDY,
        "--quiet",
        f"-p={database.parent}",
        f"--config-file={ROOT / '.clang-tidy'}",
        entry["file"],
    ]
    command += ["--checks=" + ",".join(f"-{check}" for check in checks_off(entry))]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        print(done.stdout, done.stderr, flush=True)
        return False
    stamp.touch()
    return True


def main() -> int:
    database, cache = Path(sys.argv[1]), Path(sys.argv[2])
    cache.mkdir(parents=True, exist_ok=True)
    entries = [
        entry
        for entry in json.loads(database.read_text())
        if Path(entry["file"]).is_relative_to(ROOT)
        and "nanobind-static" not in entry["command"]
        and not entry["file"].endswith(".cu")
    ]
    entries.sort(key=uses_libtorch, reverse=True)  # the slowest first
    with ThreadPoolExecutor(int(sys.argv[3])) as pool:
        results = list(pool.map(lambda entry: passes(entry, database, cache), entries))
    print(f"clang-tidy: {sum(results)} of {len(results)} files are clean")
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
