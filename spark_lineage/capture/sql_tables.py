"""The places in a SQL text where a table or a table function can stand."""

from collections.abc import Iterator, Sequence

_ENDS_FROM = {"select", "where", "group", "having", "order", "sort", "cluster", "distribute", "limit"}
_ENDS_FROM |= {"window", "set", "values", "when", "view"}
_BEFORE_TABLE = ("from", "join", "using", "lateral", ",")
_TAKE_FROM = ("extract", "substring", "substr", "trim", "overlay")  # as in `extract(year FROM day)`


def starts(words: Sequence[str]) -> Iterator[int]:
    """Where in these lower-case tokens, which hold no comments, a table starts."""
    levels = [(False, "")]  # for each open bracket: whether we are in its FROM, and the word before it
    for at, word in enumerate(words):
        before = words[at - 1] if at else ""
        in_from, function = levels[-1]
        starts_table = (in_from and before in _BEFORE_TABLE) or before == "table"
        if word == "(":
            # A join, or a table argument, may stand in brackets.
            levels.append((starts_table or (in_from and before == "("), before))
        elif word == ")":
            levels = levels[:-1] or levels
        elif word in ("from", "using"):
            levels[-1] = before != "distinct" and function not in _TAKE_FROM, function
        elif word in _ENDS_FROM:
            levels[-1] = False, function
        elif starts_table or (in_from and before == "("):
            yield at
