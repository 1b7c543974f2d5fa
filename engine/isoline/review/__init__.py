"""Reviewers and their decisions: the store, agreement, import and export."""

from functools import partial

from isoline.common.lazy_import import import_submodule

__getattr__ = partial(import_submodule, __name__)
