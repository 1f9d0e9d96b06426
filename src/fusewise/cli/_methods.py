"""`fusewise methods`."""

from fusewise.runtime._errors import InputError
from fusewise.runtime._printable import printable


def methods() -> None:
    """List the methods that --method takes."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    from fusewise.core._rules import make_combiner
    from fusewise.core._table import find_method, method_names

    table = Table(box=None, pad_edge=False)
    table.add_column("Method", no_wrap=True, style="bold")
    table.add_column("Labels", no_wrap=True)
    table.add_column("What it does")
    for name in method_names():
        try:
            labels = "optional" if make_combiner(name).takes().unlabelled else "needed"
            summary = find_method(name).summary
        except InputError as error:  # one broken package must not hide the rest
            labels, summary = "", str(error)
        table.add_row(*(Text(printable(cell)) for cell in (name, labels, summary)))
    Console().print(table)
