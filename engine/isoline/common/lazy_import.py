"""Makes dotted paths such as `isoline.review.labels` work after a bare `import isoline`."""

from importlib import import_module
from importlib.util import find_spec
from types import ModuleType


def import_submodule(package_name: str, name: str) -> ModuleType:
    """The body of a package's `__getattr__`."""
    if name.startswith("_") or find_spec(f"{package_name}.{name}") is None:
        raise AttributeError(f"module {package_name!r} has no attribute {name!r}")
    return import_module(f"{package_name}.{name}")
