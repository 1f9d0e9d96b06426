"""Belief functions: masses on sets of classes, and the rules that combine them."""

import lazy_loader

# Names load on first use, so that `apply` does not import Numba.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
