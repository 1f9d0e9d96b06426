"""`fusewise methods`."""


def methods() -> None:
    """List the methods that --method takes."""
    from rich.console import Console
    from rich.table import Table

    from fusewise.combiners._methods import METHODS, make_combiner

    table = Table(box=None, pad_edge=False)
    table.add_column("Method", no_wrap=True, style="bold")
    table.add_column("Labels", no_wrap=True)
    table.add_column("What it does")
    for name, method in METHODS.items():
        labels = "optional" if make_combiner(name)._takes().unlabelled else "needed"
        table.add_row(name, labels, method.summary)
    Console().print(table)
