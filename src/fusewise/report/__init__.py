"""A `Comparison` as a page, and its plots as functions that draw on a Matplotlib `ax`."""

import lazy_loader

# Names load on first use, so that printing to a terminal does not import Matplotlib.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
