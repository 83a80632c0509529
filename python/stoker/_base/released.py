"""Migrates what 0.2.0 pickled. A run's checkpoint may hold it, and a pickle cannot be edited."""

from typing import Any

from stoker._base.origin import Address, Origin


def upgraded_steps(stored: Any) -> Any:
    """A step or a description, with today's parameters for each step in it."""
    if isinstance(stored, list):
        return list(map(upgraded_steps, stored))
    if not isinstance(stored, dict):
        return stored
    step = {name: upgraded_steps(value) for name, value in stored.items()}
    if step.get("step") == "drop_boxes":
        for key, flag in ("crowd", "iscrowd"), ("difficult", "difficult"):
            if step.pop(key, False):
                step["flags"] = [*step.get("flags", ()), flag]
    elif step.get("step") == "random_erasing" and step.pop("noise", False):
        step["mode"] = "uniform"
    elif step.get("step") == "mosaic":
        step.pop("keep_scale", None)
    return step


def upgraded_origin(origin: Origin) -> Origin:
    """A path and its token were two texts."""
    verb, first, *rest = origin
    if verb == "open" and isinstance(first, str):
        split, read_timeout, token = rest
        return verb, Address(first, token or ""), split, read_timeout
    if verb == "concat":
        return verb, *map(upgraded_origin, origin[1:])
    return origin if verb == "open" else (verb, upgraded_origin(first), *rest)


def upgraded_transform_step(state: dict[str, Any]) -> dict[str, Any]:
    """A step in Python had one transform, and an ending had no batch without samples."""
    if "transform" in state:
        return {**state, "transforms": [state["transform"]]}
    return {**state, "empty": None} if "mover" in state else state
