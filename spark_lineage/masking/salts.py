"""The keys and salts in SQL of which we have only the text, and no plan."""

from collections.abc import Iterable, Iterator
from itertools import pairwise

from spark_lineage import sql_text
from spark_lineage.masking import policy, sql
from spark_lineage.masking.policy import Literal, Use

_TESTS = {"where", "on", "having", "qualify", "when", "limit"}
_VALUES = {"select", "from", "join", "values", "set", "then", ";"}


def tokens(text: str) -> Iterator[tuple[sql_text.Token, Literal | None]]:
    """As `sql.tokens`, with the use of each literal that is inside a function which takes keys."""
    is_hashed, previous = [False], ""
    for token, literal in sql.tokens(text):
        if token.text == "(":
            is_hashed.append(is_hashed[-1] or policy.takes_keys(previous))
        elif token.text == ")" and is_hashed[1:]:
            is_hashed.pop()
        previous = previous if token.kind == "comment" else token.text
        yield token, literal._replace(use=Use.KEY) if literal and is_hashed[-1] else literal


def numbers(texts: Iterable[str]) -> set[str]:
    """Those that may be salts in the SQL and the descriptions of one job.

    A value has many ways into a hash that the text does not show, such as a variable or a union. So
    once the job hashes or names a secret, only the numbers that it merely tests are taken for harmless.
    """
    read = [list(tokens(text)) for text in dict.fromkeys(texts)]
    if not any(map(_has_keys, read)):
        return set()
    found = set()
    for each in read:
        is_test = [False]
        for token, literal in each:
            if (word := token.text.lower()) == "(":
                is_test.append(is_test[-1])
            elif word == ")" and is_test[1:]:
                is_test.pop()
            elif word in _TESTS or word in _VALUES:
                is_test[-1] = word in _TESTS
            elif literal and policy.may_be_salt(literal) and (literal.use is Use.KEY or not is_test[-1]):
                found.add(literal.text)
    return found


def _has_keys(read: list[tuple[sql_text.Token, Literal | None]]) -> bool:
    """Whether it hashes, or gives a name as in `AS salt`, `7 salt`, `salt = 7` or `salt 7`."""
    words = [
        "0" if literal else token.text.strip("`").lower()
        for token, literal in read
        if token.kind != "comment"
    ]
    names = (b if a in ("as", "0") else a if b in ("=", "0") else "" for a, b in pairwise(words))
    return any(map(policy.takes_keys, words)) or any(map(policy.names_a_secret, names))
