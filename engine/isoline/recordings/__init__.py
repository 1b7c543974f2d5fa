"""One reader per file format behind one Recording type."""

from functools import partial

from isoline.common.lazy_import import import_submodule

__getattr__ = partial(import_submodule, __name__)
