"""`fusewise demo`."""

import shlex
from pathlib import Path

from fusewise.cli._blend import blend
from fusewise.runtime._printable import printable


def demo(folder: Path = Path("fusewise-demo"), /) -> None:
    """Write example prediction files, blend them and write the report. Needs no network.

    Parameters
    ----------
    folder
        Where to write the files.
    """
    from fusewise.ensemble._example import STORY, example_predictions
    from fusewise.files._member_files import member_paths, write_members
    from fusewise.workflows._outputs import prepare_outputs

    output, model, report = folder / "fused.csv", folder / "model.json", folder / "report.html"
    prepare_outputs([output, model, report], [])
    print(STORY, flush=True)
    known, y, new = example_predictions()
    train, test = (member_paths(folder, prefix, known.sources) for prefix in ("oof", "pred"))
    write_members(train, known, {"id": known.ids, "target": y})
    write_members(test, new, {"id": new.ids})
    shown = printable(shlex.quote(str(folder)))
    print(
        f"\n$ fusewise blend --train {shown}/oof_*.csv --test {shown}/pred_*.csv \\\n"
        f"    -o {shown}/fused.csv --save {shown}/model.json --report {shown}/report.html\n"
    )
    blend(train=train, test=test, output=output, save=model, report=report)
