"""The table of tasks beyond plain classes."""

from fusewise.targets._target import Target
from fusewise.targets.amounts._target import Amounts
from fusewise.targets.grades._target import Grades
from fusewise.targets.labels._target import LabelSets

TARGETS: dict[str, type[Target]] = {each.task: each for each in (LabelSets, Grades, Amounts)}
TASKS = ("classes", *TARGETS)
