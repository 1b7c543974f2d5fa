"""Checks the arguments of a public call against its annotations. A wrong type names the right call."""

import inspect
from collections.abc import Callable, Iterable, Iterator
from enum import Enum
from functools import wraps
from numbers import Integral, Real
from os import PathLike
from types import NoneType, UnionType
from typing import Any, ParamSpec, TypeVar, Union, get_args, get_origin

from isoline.errors import IsolineError

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

# Keyed by class name, because importing the classes would load the whole engine.
_ADVICE_BY_EXPECTED_TYPE = {
    "Recording": "Call isoline.open_recording(path) for a file, "
    "isoline.recording_from_array(millivolts, fs_hz=..., leads=...) for samples, "
    "or isoline.analyze_cohort(paths, output_directory) for several files.",
    "Analysis": "Call isoline.analyze(recording).",
    "Store": "Call isoline.Store(), or isoline.Store(directory).",
    "StoredRecording": "Call store.recordings.register(recording).",
    "ReadOptions": "Call isoline.ReadOptions(unit=..., rate_hz=...).",
    "Covariates": "Call isoline.Covariates(age_years=..., ...).",
    "Reperfusion": "Call isoline.Reperfusion(time_s, treatment, covariates).",
}
_ADVICE_BY_GIVEN_TYPE = dict.fromkeys(
    ("ndarray", "DataFrame", "Series"),
    "For samples, call isoline.recording_from_array(millivolts, fs_hz=..., leads=...).",
) | dict.fromkeys(("Recording", "list of Recording"), "For a Recording, call isoline.analyze(recording).")
# A number may be NumPy's, a flag may be any value, and a path may be text.
_ACCEPTED_TYPES: dict[str, Any] = {"float": Real, "int": Integral, "bool": object, "Path": (str, PathLike)}
_DESCRIPTIONS = {
    **dict.fromkeys(("PathLike", "Path"), "a path"),
    **dict.fromkeys(("Iterable", "Collection", "Sequence"), "a list"),
    "float": "a number",
    "int": "an integer",
    "Callable": "a function",
}


def check_argument_types(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """A decorator. A parameter whose annotation is not made of classes, such as a string, is not checked."""
    signature, name = inspect.signature(function), function.__qualname__.removesuffix(".__init__")

    @wraps(function)
    def call_checked(*arguments: Parameters.args, **keywords: Parameters.kwargs) -> Result:
        try:
            bound = signature.bind(*arguments, **keywords)
        except TypeError as error:
            raise TypeError(f"{name}() {error}") from None
        for parameter, value in bound.arguments.items():
            annotation = signature.parameters[parameter].annotation
            if not _is_instance(value, annotation):
                raise IsolineError(f"{name}: `{parameter}` {_describe_mismatch(value, annotation)}")
        return function(*arguments, **keywords)

    return call_checked


def _list_alternatives(annotation: Any) -> tuple[Any, ...]:
    return get_args(annotation) if get_origin(annotation) in (Union, UnionType) else (annotation,)


def _get_class(annotation: Any) -> Any:
    return get_origin(annotation) or annotation


def _get_item_annotation(annotation: Any) -> Any:
    """None unless `annotation` is that of a container."""
    is_container = _DESCRIPTIONS.get(_get_class(annotation).__name__) == "a list"
    return get_args(annotation)[0] if is_container else None


def _is_instance(value: object, annotation: Any) -> bool:
    return any(_matches(value, alternative) for alternative in _list_alternatives(annotation))


def _matches(value: object, annotation: Any) -> bool:
    expected = _get_class(annotation)
    if expected in (Any, inspect.Parameter.empty) or not isinstance(expected, type):
        return True
    if getattr(expected, "_is_protocol", False):
        return True
    if item_annotation := _get_item_annotation(annotation):
        # An iterator would be consumed by a check of its items.
        items = () if isinstance(value, Iterator) or not isinstance(value, Iterable) else value
        is_container = isinstance(value, Iterable) and not isinstance(value, str | bytes)
        return is_container and all(_is_instance(item, item_annotation) for item in items)
    accepted = str if issubclass(expected, Enum) else _ACCEPTED_TYPES.get(expected.__name__, expected)
    return isinstance(value, accepted)


def _describe_mismatch(value: object, annotation: Any) -> str:
    alternatives = [option for option in _list_alternatives(annotation) if option is not NoneType]
    names = [_get_class(option).__name__ for option in alternatives]
    item_names = [
        _get_class(item).__name__
        for option in alternatives
        for item in _list_alternatives(_get_item_annotation(option))
        if item
    ]
    expected = " or ".join(dict.fromkeys(_DESCRIPTIONS.get(name, name) for name in names))
    given = type(value).__name__
    if item_names and isinstance(value, list | tuple | set):
        given += f" of {', '.join(sorted({type(item).__name__ for item in value}))}"
    advice = [*map(_ADVICE_BY_EXPECTED_TYPE.get, names + item_names), _ADVICE_BY_GIVEN_TYPE.get(given)]
    return f"must be {expected}, not {given}. {next(filter(None, advice), '')}".rstrip()
