import re

from conftest import ROOT


def test_folders_depend_on_each_other_only_as_the_architecture_page_says():
    rows = re.findall(
        r"^\| `src/(\w+)/` \|.*\|(.*)\|$", (ROOT / "docs/architecture.md").read_text(), re.M
    )
    may_use = {folder: set(re.findall(r"\w+", others)) for folder, others in rows}
    assert set(may_use) == {path.name for path in (ROOT / "src").iterdir() if path.is_dir()}

    def used_by(folder):
        files = [path for path in folder.rglob("*") if path.suffix in (".h", ".cpp", ".cu")]
        return {
            name for path in files for name in re.findall(r'#include "(\w+)/', path.read_text())
        } & set(may_use)

    for name, allowed in may_use.items():
        assert used_by(ROOT / "src" / name) - {name} == allowed, name
    for name in ("include", "tools", "examples", "python"):
        assert not used_by(ROOT / name), name
