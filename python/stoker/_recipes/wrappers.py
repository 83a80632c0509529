"""Sees through a class or a function that only calls the transforms which it holds.

Its code is run once on stand-ins for the image and for all that it can name. They give it plain
constants, note the calls of transforms, and fail on any other use. So code that gets through cannot
have drawn a number, looked at a pixel or changed anything, and does the same for every image.
"""

import builtins
import dis
import functools
import inspect
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from types import CellType, CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any, NoReturn

from stoker._recipes.effects import Photometric, WithTarget, is_albumentations, known_name
from stoker._recipes.from_transformers import PixelValues, is_processor
from stoker._recipes.nesting import STACKED

_PURE = ("dict", "enumerate", "len", "list", "range", "reversed", "tuple", "zip")
# With these, code could hide a stand-in's failure or keep a state.
_REFUSED = ("PUSH_EXC_INFO", "SETUP_FINALLY", "STORE_GLOBAL", "DELETE_GLOBAL")


@dataclass
class Seen:
    """The transforms of each view, and the views' numbers as the result nests them."""

    views: list[list[Any]]
    nesting: Any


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


class _Target(_Opaque):
    """Stands for the annotations of that image."""

    _image: _Image

    def __init__(self, image: _Image) -> None:
        vars(self)["_image"] = image


class _Stack(tuple[Any, ...]):
    """Stands for torch.stack() of some images."""


class _BatchOfOne(_Opaque):
    """Stands for a processor's result, and for its pixel_values."""

    def __init__(self, image: _Image, is_tensor: bool) -> None:
        vars(self).update(_image=image, _is_tensor=is_tensor)

    def __getitem__(self, key: Any) -> Any:
        image, is_tensor = vars(self).values()
        if key != (0 if is_tensor else "pixel_values"):
            self._fail()
        return image if is_tensor else _BatchOfOne(image, True)

    def squeeze(self, dimension: int = 0) -> Any:
        return self[dimension]

    pixel_values = property(lambda self: self["pixel_values"])


def _is_constant(value: Any) -> bool:
    if type(value) in (list, tuple):
        return all(map(_is_constant, value))
    return value is None or type(value) in (bool, int, float, str)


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
        if isinstance(value, ModuleType):
            return self.stand_in_for_module(value)
        if value is getattr(sys.modules.get("torch"), "stack", None):
            return _Stack
        if isinstance(value, type) and value.__module__.startswith("torchvision.transforms."):
            return lambda *arguments, **named: self.constructed(value, arguments, named)
        if not callable(value) or isinstance(value, type):
            return _Opaque()

        class Held(_Opaque):
            def __call__(_, /, *inputs: Any, **named: Any) -> Any:
                return self.call(value, *inputs, **named)

            def __bool__(_) -> bool:  # type: ignore[override]
                return bool(value)

        return Held()

    def after(self, image: _Image, transform: Any) -> _Image:
        result = _Image([*self.use(image), transform])
        self.unused[id(result)] = result
        return result

    def call(self, transform: Any, /, *inputs: Any, **named: Any) -> Any:
        if is_albumentations(transform) and not inputs and list(named) == ["image"]:
            return MappingProxyType({"image": self.after(named["image"], transform)})
        if is_processor(transform) and named.pop("return_tensors") == "pt":
            (image,) = *inputs, *([named.pop("images")] if named else [])
            return (
                _Opaque()
                if named
                else _BatchOfOne(self.after(image, PixelValues(transform)), False)
            )
        if named or is_albumentations(transform) or is_processor(transform):
            raise TypeError
        if len(inputs) == 1:
            return self.after(inputs[0], transform)
        image, target = inputs
        if target._image is not image:
            raise TypeError
        result = self.after(image, WithTarget(transform))
        return result, _Target(result)

    def constructed(self, kind: type, arguments: Any, named: dict[str, Any]) -> Any:
        if not _is_constant([*arguments, *named.values()]):
            raise TypeError
        return self.stand_in(kind(*arguments, **named))

    def stand_in_for_module(self, module: ModuleType) -> Any:
        class Module(_Opaque):
            def __getattr__(_, name: str) -> Any:
                return self.stand_in(vars(module)[name])

        return Module()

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

    def run(self, transform: Any, *inputs: Any) -> Any:
        function, owners = _code_of(transform)
        if not isinstance(function, FunctionType):
            raise TypeError
        return self.rebuilt(function)(*map(self.stand_in_for_self, owners), *inputs)

    def seen(self, result: Any) -> Seen | None:
        nesting = self.take_apart(result)
        return None if self.unused else Seen(self.views, nesting)

    def take_apart(self, result: Any) -> Any:
        if isinstance(result, _Image):
            self.views.append(self.use(result))
            return len(self.views) - 1
        if type(result) is _Stack:
            return {STACKED: self.take_apart(list(result))}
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
    is_of_a_library = (
        known_name(transform) or is_albumentations(transform) or is_processor(transform)
    )
    if is_of_a_library or isinstance(transform, Photometric | WithTarget | PixelValues | type):
        return None, []
    function: Any = type(transform).__call__
    if getattr(function, "__module__", "") == "torch.nn.modules.module":
        own = vars(transform)
        is_patched = own["_forward_hooks"] or own["_forward_pre_hooks"] or "forward" in own
        function = None if is_patched else type(transform).forward
    return function, [transform]


def takes_target(transform: Any) -> bool:
    """Whether it must be called with two arguments."""
    function, owners = _code_of(transform)
    if not isinstance(function, FunctionType):
        return False
    return function.__code__.co_argcount - len(function.__defaults__ or ()) - len(owners) == 2


def see_through(transform: Any, gets_rgb: bool) -> Seen | None:
    """None unless it does nothing else. `gets_rgb` says that it is given Pillow's RGB image."""
    trace = _Trace()
    image = _RgbImage([]) if gets_rgb else _Image([])
    try:
        if not takes_target(transform):
            return trace.seen(trace.run(transform, image))
        result, target = trace.run(transform, image, _Target(image))
        return trace.seen(result) if target._image is result else None
    except Exception:
        return None


def see_through_crops(crops: list[Any], following: list[Any]) -> Seen | None:
    """The same for the transforms that follow FiveCrop or TenCrop, and get all its crops."""
    trace = _Trace()
    result = tuple(trace.after(_Image([]), crop) for crop in crops)
    try:
        for transform in following:
            result = trace.run(transform, result)
        return trace.seen(result)
    except Exception:
        return None
