"""The chunked pipeline: from measurements to probabilities, episodes and explanations."""

from functools import partial

from isoline.common.lazy_import import import_submodule

__getattr__ = partial(import_submodule, __name__)
