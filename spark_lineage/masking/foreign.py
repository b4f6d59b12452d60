"""SQL and names that another tool reports, as they may be recorded."""

import re
from collections.abc import Container
from functools import lru_cache, partial

from spark_lineage import sql_text, urls
from spark_lineage.masking import names, sql
from spark_lineage.masking.policy import Keep, Literal, Provenance, Use, is_shown
from spark_lineage.model import MASK

QUOTES_NAMES = {"postgres", "redshift", "oracle", "snowflake", "teradata", "trino", "presto", "duckdb"}
"""The dialects in which "..." is always a name."""

# Strings and comments that only some databases have.
_FOREIGN = re.compile(r"""#|//|\$\w+\$|'''|\"\"\"|(?!(?i:[benrx]|rb|br)['"])\w+['"]""")
# In a string or comment, what some databases take for its end, and others do not.
_DISPUTED = re.compile(r"""\\['"\n]|^/\*.*/\*""", re.DOTALL)


def statement(
    text: str, dialect: str = "", known: Container[str] = (), salts: Container[str] = ()
) -> str:
    """SQL of any dialect, with its literals masked and no comments.

    `known` are the lower-case names that may stand in double quotes, and `salts` the numbers that
    `masking.salts` has found. Where databases disagree on the end of a string or comment, all the rest
    is masked.

    >>> statement("SELECT \\"a\\" FROM t WHERE b = $x$it's$x$ AND c = 'd'", "postgres")
    'SELECT `a` FROM t WHERE b = ***'
    """
    pieces, at = [], 0
    for kind, typed, start in sql_text.tokens(text):
        pieces.append(text[at:start])
        at = start + len(typed)
        is_foreign = _FOREIGN.match(text, start) or (kind != "other" and _DISPUTED.search(typed))
        if is_foreign and dialect != "spark":
            pieces.append(MASK)
            at = len(text)
            break
        is_quoted = len(typed) > 2 and typed[0] == typed[-1] == '"'
        is_name = is_quoted and (dialect in QUOTES_NAMES or typed[1:-1].lower() in known)
        pieces.append("`" + typed[1:-1].replace("`", "``") + "`" if is_name else typed)
    plain = "".join(pieces) + text[at:]
    return urls.public_in(
        sql.masked(plain, partial(_literal, salts), lambda name: column(urls.public_in(name)))
    )


def _literal(salts: Container[str], literal: Literal, typed: str) -> str:
    literal = literal._replace(use=Use.KEY) if literal.text in salts else literal
    is_kept = is_shown(literal, Keep.DEFAULT, lambda: Provenance.TYPED)
    return typed if is_kept else literal.sql(shown=False)


@lru_cache(maxsize=4096)
def column(name: str) -> str:
    """Spark names an unnamed column after its formula, literals and all."""
    is_formula = names.is_generated(name, [name.partition("(")[0].lower()])
    return names.without_formula(name, (), ()) if is_formula and MASK not in name else name
