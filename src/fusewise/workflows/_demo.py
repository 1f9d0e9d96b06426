"""`demo`: example prediction files, and a blend of them."""

import shlex
from pathlib import Path
from typing import TextIO

from fusewise.ensemble._example import MODELS, STORY, example_predictions
from fusewise.files._ledger import ChosenFiles
from fusewise.files._member_files import member_paths, write_members
from fusewise.workflows._blend import blend
from fusewise.workflows._outputs import line_printer


def demo(folder: Path, log: TextIO) -> None:
    output, model, report = folder / "fused.csv", folder / "model.json", folder / "report.html"
    train, test = (member_paths(folder, prefix, list(MODELS)) for prefix in ("oof", "pred"))
    files = ChosenFiles("demo", [*train, *test, output, model, report])
    say, shown = line_printer(log), shlex.quote(str(folder))
    say(STORY)
    known, y, new = example_predictions()
    with files.writing():
        write_members(train, known, {"id": known.ids, "target": y})
        write_members(test, new, {"id": new.ids})
        say(
            "",
            f"$ fusewise blend --train {shown}/oof_*.csv --test {shown}/pred_*.csv \\",
            f"    -o {shown}/fused.csv --save {shown}/model.json --report {shown}/report.html",
            "",
        )
        blend(train=train, test=test, output=output, save=model, report=report, log=log)
