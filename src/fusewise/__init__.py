"""Fuse several models' predictions into a better decision, and learn whether that helped."""

import lazy_loader

from fusewise import migrations as migrations  # lets old pickles find their modules

__version__ = "0.3.0"

# Names load on first use, so that `fusewise --help` imports neither Numba nor scikit-learn.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
