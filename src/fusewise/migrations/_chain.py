"""The one chain from any stored document to today's.

pickle 0.1.0 → version 1 → version 2 → version 3
              pickle 0.2.0 ↗
"""

from fusewise.migrations._version1 import Plain, as_version_2
from fusewise.migrations._version2 import as_version_3

_STEPS = {1: as_version_2, 2: as_version_3}


def current_document(document: Plain) -> Plain:
    """A field that is missing or malformed raises a LookupError, TypeError or ValueError."""
    while (step := _STEPS.get(document["version"])) is not None:
        document = step(document)
    return document
