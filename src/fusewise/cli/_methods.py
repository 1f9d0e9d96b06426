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

    tables = [Table(box=None, pad_edge=False) for _ in range(2)]
    for table, title in zip(tables, ("Method", "Published rule"), strict=True):
        table.add_column(title, no_wrap=True, style="bold")
        table.add_column("Labels", no_wrap=True)
        table.add_column("What it does")
    for name in method_names():
        try:
            labels = "optional" if make_combiner(name).takes().unlabelled else "needed"
            method = find_method(name)
            summary, is_published = method.summary, method.published
        except InputError as error:  # one broken package must not hide the rest
            labels, summary, is_published = "", str(error), False
        tables[is_published].add_row(*(Text(printable(cell)) for cell in (name, labels, summary)))
    Console().print(tables[0], "", tables[1])
