"""The model file: a fitted combiner as checked, versioned JSON that runs no code."""

import inspect
import json
from typing import Any

import numpy as np

from fusewise import __version__
from fusewise.core._combiner import Combiner
from fusewise.core._document import to_document
from fusewise.core._estimator import FunctionModel, FusionEstimator
from fusewise.core._fields import plain
from fusewise.core._rules import rule_name
from fusewise.core._table import KINDS, METHODS, UnknownNameError, find_method, method_names
from fusewise.files.model._opening import (
    check_size,
    checking,
    checksum,
    first_fault,
    json_text,
    open_any,
    restored,
)
from fusewise.files.model._schema import FORMAT, ModelFile
from fusewise.files.tables._paths import PathLike, at_home
from fusewise.runtime._atomic import atomic_write
from fusewise.runtime._errors import InputError, quoted, say
from fusewise.runtime._public import is_ours
from fusewise.serving.cascade._cascade import Cascade

_FIT_ONLY = ("cv", "random_state")


def save(combiner: Any, path: PathLike) -> None:
    """Write a fitted combiner, with its threshold and conformal calibration, as JSON.

    Parameters
    ----------
    combiner : fitted combiner or Cascade
        Such as an `AutoFusion`. A `cv` or `random_state` that is an object is not kept.
    path : path
        The file appears whole or not at all.
    """
    cascade = {}
    if isinstance(combiner, Cascade):
        combiner, cascade = combiner._combiner, {"cascade": plain(combiner._fitted()[1])}
    if not isinstance(combiner, FusionEstimator):
        raise InputError(
            f"A model file holds a combiner, not a {type(combiner).__name__}. Give "
            "save(combiner, path) a fitted combiner; of a FusionClassifier, its combiner_."
        )
    check_storable(combiner)
    fusion = combiner._as_fusion()
    if isinstance(fusion.model, FunctionModel) or "_kind" not in vars(type(fusion.model)):
        raise _unregistered(combiner)
    document, method = to_document(fusion), _method_of(combiner)
    content = {
        "format": FORMAT,
        "version": document.pop("version"),
        "written_by": f"fusewise {__version__}",
        "method": method,
        "options": _options(combiner) if method else {},
        **document,
        **cascade,
    }
    try:
        content["checksum"] = checksum(content)
        restored(ModelFile.model_validate(content))
    except (ValueError, TypeError, NameError) as error:
        raise InputError(
            f"This combiner cannot be saved ({first_fault(error)}). A model file takes classes "
            "that are text, numbers or booleans, and a Model whose fields hold what they are "
            "annotated with: arrays, numbers or text."
        ) from None
    fields = (f'  "{name}": {json_text(value)}' for name, value in content.items())
    data = ("{\n" + ",\n".join(fields) + "\n}\n").encode()
    check_size(path, len(data))
    with atomic_write(at_home(path)) as file:
        file.write(data)


def load(path: PathLike) -> Any:
    """Read a model file. It is checked, and no code in it can run.

    Parameters
    ----------
    path : path
        A file from `save` or `fusewise blend --save`.

    Returns
    -------
    combiner or Cascade
        Fitted, with the very predictions of the one that was saved. A plain `Combiner` if only
        its Model was registered.
    """
    fusion, plan, file = open_any(path)
    with checking(path):
        task = type(fusion.task)
        if file.method is not None and file.method not in {*method_names(), *METHODS}:
            raise UnknownNameError(f"the method {quoted([file.method])}")
        rule = (
            Combiner if file.method is None else find_method(file.method, task).recipes[task].load()
        )
        family = rule if isinstance(rule, type) else type(rule)
        if not issubclass(family, FusionEstimator) or family._task is not task:
            raise InputError(f"the method {quoted([file.method])} has no Model")
        parameters = inspect.signature(family).parameters
        if unknown := sorted(set(file.options) - set(parameters)):
            raise InputError(f"the option {quoted(unknown)} is unknown to this Fusewise")
        combiner = family(**file.options)
        combiner.takes()
        combiner._adopt(fusion)
    return combiner if plan is None else Cascade._of(combiner, plan)


def check_storable(combiner: Any) -> None:
    """Refuse, before any fit, a rule that cannot give a registered Model."""
    combiner._refuse_overrides()
    may_give_model = is_ours(type(combiner).learn) or not all(map(is_ours, KINDS.values()))
    if combiner._runs_code or not may_give_model:
        raise _unregistered(combiner)


def _unregistered(combiner: Any) -> InputError:
    rule = combiner.rule if combiner._runs_code else combiner
    return InputError(
        f'The rule "{rule_name(rule)}" cannot be saved: a model file holds arrays, never code. '
        "Write it as a Combiner whose learn returns a Model, and give that to fusewise.register; "
        "or pickle it, or do without saving."
    )


def _method_of(combiner: FusionEstimator) -> str | None:
    """The method of this class that has most of its options.

    A plain `Combiner` can stand in for a subclass of the user's; other tasks need their estimator.
    """
    options, task = combiner.get_params(deep=False), combiner._task
    families = type(combiner).mro() if task is not Combiner._task else [type(combiner)]
    recipes = {name: each.recipes[task] for name, each in METHODS.items() if task in each.recipes}
    for family in families:
        likeness = {
            name: sum(1 if str(options.get(k)) == str(v) else -1 for k, v in recipe.options.items())
            for name, recipe in recipes.items()
            if recipe.is_of(family)
        }
        if likeness:
            return max(likeness, key=likeness.__getitem__)
    return None


def _options(combiner: FusionEstimator) -> dict[str, Any]:
    options = {}
    for name, value in combiner.get_params(deep=False).items():
        if hasattr(value, "to_dict") and name not in _FIT_ONLY:
            value = value.to_dict()
        try:
            if name != "cv" or np.isscalar(value):
                options[name] = json.loads(json_text(plain(value)))
        except TypeError:
            if name not in _FIT_ONLY:
                say(f"{name}={value!r} is not plain data, so the model file leaves it out.")
    return options
