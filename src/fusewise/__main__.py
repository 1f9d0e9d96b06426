"""`python -m fusewise` is the command."""

from fusewise.cli._app import main

if __name__ == "__main__":
    raise SystemExit(main())
