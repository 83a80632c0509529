"""What a joined dataset keeps of its parts."""

from typing import Any

from stoker import _core
from stoker._base.warnings import warn
from stoker._data.samples import same_pipeline

# The options that say what becomes of each record, each with its attribute.
_OF_EACH_SAMPLE = {
    "transform": "transform",
    "target_transform": "target_transform",
    "target": "_asked_target",
}


def take_over_settings(joined: Any, parts: list[Any]) -> None:
    """Takes the settings that the parts share, and refuses to lose any other."""
    remedy = "use torch's ConcatDataset in a DataLoader"
    for part in parts:
        part._require_stored_records("a joined dataset", remedy)
    for option, name in _OF_EACH_SAMPLE.items():
        theirs = [getattr(part, name) for part in parts]
        if getattr(joined, name) is None and all(one == theirs[0] for one in theirs):
            setattr(joined, name, theirs[0])
        for part, one in zip(parts, theirs, strict=True):
            if one is not None and one != getattr(joined, name):
                raise _core.UsageError(
                    f"{part._path()}: its {option} would be lost, since a joined dataset has "
                    f"one for all records; give {option}= to the joined dataset alone, or "
                    f"{remedy}"
                )
    has_own_pipeline = joined._pipeline is not None
    joined._pipeline = joined._pipeline if has_own_pipeline else parts[0]._pipeline
    for part in parts:
        if same_pipeline(part._pipeline, joined._pipeline):
            continue
        if not has_own_pipeline:
            raise _core.UsageError(
                f"{part._path()}: its pipeline differs from that of {joined._path()}; give the "
                f"joined dataset one with pipeline=, or {remedy}"
            )
        if part._pipeline is not None:
            warn(f"{part!r} loses its pipeline when joined, to that of the joined dataset")
