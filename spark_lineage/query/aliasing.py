"""From the two names that a user types to the alias that is stored."""

import logging
import re
from shlex import quote

from spark_lineage import dates, naming
from spark_lineage.errors import AmbiguousError, ArgumentError, NotFoundError
from spark_lineage.index.aliases import Aliases, replaced
from spark_lineage.index.snapshot import Index
from spark_lineage.query.names import MAX_NAME, near_datasets, some


def new_alias(index: Index, name: str, same_as: str) -> tuple[str, str]:
    """The prefix that gives way, and the one that answers show."""
    (old, is_old_known), (new, is_new_known) = (_prefix(index, each) for each in (name, same_as))
    unknown = [prefix for prefix, is_known in [(old, is_old_known), (new, is_new_known)] if not is_known]
    for typed, is_known in [(name, is_old_known), (same_as, is_new_known)]:
        if not is_known:
            _refuse_schema_of_server(index, typed.strip())
    if dates.split(old)[1] == dates.split(new)[1]:
        old, new = dates.generic(old), dates.generic(new)  # What holds for one day holds for all.
    if dates.PLACEHOLDER.findall(old) != dates.PLACEHOLDER.findall(new):
        raise ArgumentError(f"{old} and {new} must have the same dates and UUIDs in their names")
    if naming.is_path(new) and not naming.is_path(old) and not _is_table(index, new):
        old, new = new, old
    aliases = index.spellings.aliases
    if aliases.canonical(old) == aliases.canonical(new):
        raise ArgumentError(f"{old} and {new} are the same already")
    if old in aliases:
        raise ArgumentError(f"{old} is the same as {aliases[old]}: unalias it first")
    after = Aliases(aliases | {old: new})
    if replaced(new, old, new) or any(
        after.canonical(n := after.canonical(each)) != n for each in after
    ):
        raise ArgumentError(f"{old} cannot be the same as {new}, which would lie inside it")
    if unknown:
        logging.getLogger("spark_lineage").warning("%s", _not_found(index, unknown, old, new))
    return old, new


def _not_found(index: Index, unknown: list[str], old: str, new: str) -> str:
    """An alias may come before its datasets, so this is no error. But it may be a slip of the pen."""
    near = [name for name in near_datasets(index, unknown) if name not in (old, new)]
    hint = f" Did you mean {some(near)}?" * bool(near)
    return (
        f"{old} is now called {new}, but no dataset is yet at or below {' or '.join(unknown)}.{hint} "
        f"To take it back: spark-lineage unalias {quote(old)}"
    )


def _refuse_schema_of_server(index: Index, typed: str) -> None:
    """The tables of a server are named by a URL, which an alias can cut only at a slash."""
    start = f"{typed.lower()}."
    for name in filter(naming.is_path, index.names()):
        if (name.lower().startswith(start) or f"/{start}" in name.lower()) and _is_table(index, name):
            raise ArgumentError(
                f"{typed} is a catalog or schema on another server, and cannot have an alias as a "
                f"whole: give one to each of its tables, such as {name}"
            )


def alias_called(index: Index, name: str) -> str:
    """The prefix that gives way in the one alias that has this name on either side."""
    aliases, prefix = index.spellings.aliases, _prefix(index, name)[0]
    names = {prefix, dates.generic(prefix)}
    found = [old for old in aliases if old in names] or [old for old in aliases if aliases[old] in names]
    if found[1:]:
        raise AmbiguousError(f"{name!r} is in several aliases: name {some(found)}")
    if not found:
        raise NotFoundError(
            f"{name!r} is in no alias" + f"; these are: {some(aliases, 'and')}" * bool(aliases)
        )
    return found[0]


def _prefix(index: Index, typed: str) -> tuple[str, bool]:
    """In full, and whether any dataset has it. A short name must fit one dataset or schema."""
    text = typed.strip()
    if not 0 < len(text) <= MAX_NAME or text == "/":
        raise ArgumentError(f"an alias needs a name of 1 to {MAX_NAME:,} characters, other than /")
    text = text[1:-1] if re.fullmatch("`[^`]*/[^`]*`", text) else text
    aliases = index.spellings.aliases
    known = {*index.stored_names(None), *index.names(), *aliases, *aliases.values()}
    try:
        full = (
            naming.path_name(text, globs=False)
            if naming.is_path(text)
            else naming.join(naming.split(text.lower()))
        )
    except ValueError as error:
        raise ArgumentError(str(error)) from None
    for each in (text.rstrip("/"), full):
        if any(replaced(name, dates.fold(each), dates.fold(each)) for name in known):
            return each, True
    ends = (f"/{text.rstrip('/')}", f".{full}") if not text.startswith("/") else ()
    found = {
        prefix[: -len(dates.fold(end))] + end
        for name in known
        for prefix in (name, *[name.rpartition(".")[0]] * (not naming.is_path(name)))
        for end in ends
        if prefix.endswith(dates.fold(end)) and (naming.is_path(name) or end.startswith("."))
    }
    found = {name for name in found if not naming.is_path(name)} or found
    if len(found) > 1:
        raise AmbiguousError(f"{typed!r} is ambiguous: it may be {some(sorted(found))}")
    if found:
        return found.pop(), True
    is_in_schema = (
        not naming.is_path(full)
        and full.count(".") == 1
        and not any(n.startswith(full.split(".")[0] + ".") for n in known)
    )
    return naming.table_name(naming.split(full)) if is_in_schema else full, False


def _is_table(index: Index, name: str) -> bool:
    """As that of a database is, though its name is a URL."""
    return (
        index.last(name).known and index.last(name).name == name and index.last(name).domain != "STAGE"
    )
