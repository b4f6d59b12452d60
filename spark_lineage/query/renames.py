"""A step that an edit has only given another name computes what it did before."""

import re
from collections.abc import Sequence

from spark_lineage import naming
from spark_lineage.query.definitions import Definition, Formula

_SEES_NAMES = re.compile(r"(?i)struct|pivot|transpose|arrays_zip|pandas|arrow")
"""What these give may depend on the names of their operands."""
_TOKEN = re.compile(r"'(?:[^'\\]|\\.)*'|`(?:[^`]|``)*`|(?<![\w.])\w+(?![\w(])")


def under_same_names(old: Definition, new: Definition) -> tuple[Definition, Definition]:
    """Both, with the renamed steps of `old` called as in `new`."""
    formulas, now = list(old.formulas), {formula.text for formula in new.formulas}
    for at in range(len(formulas)):
        step, later = formulas[at], formulas[at + 1 :]
        if not step.column or step.text in now or any(_SEES_NAMES.search(f.expression) for f in later):
            continue
        was = {formula.text for formula in formulas}
        alike = (f.column for f in new.formulas if f.expression == step.expression and f.text not in was)
        if name := next((name for name in alike if name and not _has(later, name)), None):
            formulas[at:] = step._replace(column=name), *_renamed(later, step.column, name)
    if tuple(formulas) == old.formulas:
        return old, new
    texts = {a.text: b.text for a, b in zip(old.formulas, formulas, strict=True)}
    chains = tuple(tuple(texts[text] for text in chain) for chain in old.chains)
    return _by_name(old._replace(formulas=tuple(formulas), chains=chains)), _by_name(new)


def _has(formulas: Sequence[Formula], name: str) -> bool:
    words = (word.lower() for formula in formulas for word in _TOKEN.findall(formula.expression))
    return naming.join([name]).lower() in words


def _renamed(formulas: Sequence[Formula], old: str, new: str) -> list[Formula]:
    """Those that use the step: up to one that makes a column of its old name again."""
    before, after, found = naming.join([old]).lower(), naming.join([new]), []
    for formula in formulas:
        text = _TOKEN.sub(
            lambda word: after if word[0].lower() == before else word[0], formula.expression
        )
        found.append(formula._replace(expression=text))
        if formula.column == old:
            break
    return [*found, *formulas[len(found) :]]


def _by_name(definition: Definition) -> Definition:
    """Operands are ordered by their names, so now only the order of the steps of one name tells."""
    chains = (sorted(chain, key=lambda text: text.partition(" = ")[0]) for chain in definition.chains)
    return definition._replace(chains=tuple(sorted(map(tuple, chains))))
