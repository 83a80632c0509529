"""Sees through a class or a function that only calls the transforms which it holds.

Its code is run once on stand-ins for the image and for all that it can name. They give it plain
constants, note the calls of transforms, and fail on any other use. So code that gets through cannot
have drawn a number, looked at a pixel or changed anything, and does the same for every image.
"""

import builtins
import dis
import functools
import inspect
from collections.abc import Iterator
from dataclasses import dataclass
from types import CellType, CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any, NoReturn

from stoker._recipes.effects import Photometric, known_name

_PURE = ("dict", "enumerate", "len", "list", "range", "reversed", "tuple", "zip")
# With these, code could hide a stand-in's failure or keep a state.
_REFUSED = ("PUSH_EXC_INFO", "SETUP_FINALLY", "STORE_GLOBAL", "DELETE_GLOBAL")


@dataclass
class Seen:
    """The transforms of each view, and the views' numbers as the result nests them."""

    views: list[list[Any]]
    nesting: Any


def nested(nesting: Any, views: list[Any]) -> Any:
    """Puts the views in the place of their numbers."""
    if isinstance(nesting, int):
        return views[nesting]
    if isinstance(nesting, dict):
        return {name: nested(inner, views) for name, inner in nesting.items()}
    return type(nesting)(nested(inner, views) for inner in nesting)


class _Opaque:
    """Stands for a value of which nothing is known."""

    def _fail(self, *arguments: Any) -> NoReturn:
        raise TypeError

    __bool__ = __eq__ = __ne__ = __str__ = __repr__ = __setattr__ = __delattr__ = _fail


class _Image(_Opaque):
    """Stands for the given image after some transforms."""

    _transforms: list[Any]

    def __init__(self, transforms: list[Any]) -> None:
        vars(self)["_transforms"] = transforms


class _RgbImage(_Image):
    mode = "RGB"

    def convert(self, mode: str) -> "_RgbImage":
        return self if mode == "RGB" else self._fail()

    def copy(self) -> "_RgbImage":
        return self


class _Trace:
    def __init__(self) -> None:
        # Each result must be used once, or else two views would share its random draws.
        self.unused: dict[int, _Image] = {}
        self.views: list[list[Any]] = []

    def use(self, image: _Image) -> list[Any]:
        if image._transforms:
            del self.unused[id(image)]
        return image._transforms

    def stand_in(self, value: Any) -> Any:
        if value is None or type(value) in (bool, int, float, str):
            return value
        if type(value) in (list, tuple):
            return tuple(map(self.stand_in, value))
        if type(value) is dict:
            return MappingProxyType({name: self.stand_in(one) for name, one in value.items()})
        if not callable(value) or isinstance(value, type | ModuleType):
            return _Opaque()

        class Held(_Opaque):
            def __call__(_, image: _Image) -> _Image:
                result = _Image([*self.use(image), value])
                self.unused[id(result)] = result
                return result

            def __bool__(_) -> bool:  # type: ignore[override]
                return bool(value)

        return Held()

    def stand_in_for_self(self, owner: Any) -> Any:
        own = {**vars(owner), **vars(owner).get("_modules", {})}

        class Owner(_Opaque):
            def __getattr__(_, name: str) -> Any:
                if name in own:
                    return self.stand_in(own[name])
                value = inspect.getattr_static(owner, name)
                return _Opaque() if hasattr(type(value), "__get__") else self.stand_in(value)

        return Owner()

    def rebuilt(self, function: FunctionType) -> FunctionType:
        names = _globals_of(function.__code__) & function.__globals__.keys()
        scope = {name: self.stand_in(function.__globals__[name]) for name in names}
        scope["__builtins__"] = {name: getattr(builtins, name) for name in _PURE}
        cells = [CellType(self.stand_in(one.cell_contents)) for one in function.__closure__ or ()]
        defaults = self.stand_in(function.__defaults__)
        return FunctionType(function.__code__, scope, None, defaults, tuple(cells))

    def take_apart(self, result: Any) -> Any:
        if isinstance(result, _Image):
            self.views.append(self.use(result))
            return len(self.views) - 1
        if type(result) is dict and result and all(type(name) is str for name in result):
            return {name: self.take_apart(inner) for name, inner in result.items()}
        if type(result) in (list, tuple) and result:
            return type(result)(map(self.take_apart, result))
        raise TypeError


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


@functools.lru_cache(256)
def _globals_of(code: CodeType) -> frozenset[str]:
    """Raises TypeError for code that cannot be traced."""
    instructions = list(_instructions(code))
    for one in instructions:
        if one.opname in _REFUSED or (
            one.opname == "STORE_DEREF" and one.argval in code.co_freevars
        ):
            raise TypeError
    return frozenset(one.argval for one in instructions if one.opname == "LOAD_GLOBAL")


def _code_of(transform: Any) -> tuple[Any, list[Any]]:
    """The function that a call of it runs, and the object that this gets as `self`, if any."""
    if isinstance(transform, FunctionType):
        return transform, []
    if known_name(transform) == "Lambda" and getattr(transform, "types", (object,)) == (object,):
        return _code_of(transform.lambd)
    if known_name(transform) or isinstance(transform, Photometric | type):
        return None, []
    function: Any = type(transform).__call__
    if getattr(function, "__module__", "") == "torch.nn.modules.module":
        own = vars(transform)
        is_patched = own["_forward_hooks"] or own["_forward_pre_hooks"] or "forward" in own
        function = None if is_patched else type(transform).forward
    return function, [transform]


def see_through(transform: Any, gets_rgb: bool) -> Seen | None:
    """None unless it does nothing else. `gets_rgb` says that it is given Pillow's RGB image."""
    trace = _Trace()
    try:
        function, owners = _code_of(transform)
        if not isinstance(function, FunctionType):
            return None
        image = _RgbImage([]) if gets_rgb else _Image([])
        nesting = trace.take_apart(
            trace.rebuilt(function)(*map(trace.stand_in_for_self, owners), image)
        )
    except Exception:
        return None
    return None if trace.unused else Seen(trace.views, nesting)
