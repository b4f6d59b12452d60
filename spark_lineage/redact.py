"""Keeping literals and credentials out of whatever is recorded."""

import re

from spark_lineage import sql_text
from spark_lineage.model import MASK

# Spark's plans are read once but may be recorded under runs that keep or drop literals, so text
# carries its literals between these two characters until it enters an event.
_OPEN, _CLOSE = "\ue000", "\ue001"
_MARKED = re.compile(f"{_OPEN}([^{_CLOSE}]*){_CLOSE}?")

CREDENTIAL = r"[\w.-]*(?:passw|pwd|secret|token|credential|auth|key|sig|user|jaas|sas)[\w.-]*"
# A password may hold `/`, `?` or `;`. It follows the first colon, if no port does. Buckets have no port.
LOGIN = re.compile(
    r"(?i)(?<=//)[^/:@?;\s]+:(?!\d+(?:[/?;,:\s'\"]|$))\S*@|(?<=thin:)\S*@"
    r"|(?:(?<=s3://)|(?<=s3[an]://))[^/:@\s]+:\S*@"
)
_USER = re.compile(r"(?<=://)[^/\s'\"]*@")
_PARAMETER = re.compile(rf"(?i)(?<=[?&;:,(])({CREDENTIAL}=)(?:\{{[^}}]*\}}|[^&;'\"\s]*)")

_API_WORD = re.compile(
    r"\*|overwrite|append|ignore|error(ifexists)?|complete|update|true|false|any|all|inner|cross|semi|anti"
    r"|(left|right|full)?_?(outer|semi|anti)?|parquet|csv|json|orc|avro|text|xml|jdbc|delta|iceberg|kafka"
    r"|string|(tiny|small|big)?int|long|double|float|boolean|date|timestamp|binary|decimal(\([\d, ]+\))?"
)
_SETTINGS = {"options", "tblproperties", "properties", "dbproperties", "serdeproperties", "credential"}


def mark(literal: str) -> str:
    return _OPEN + unmarked(literal) + _CLOSE


def unmarked(text: str) -> str:
    return text.replace(_OPEN, "").replace(_CLOSE, "")


def marked_in(text: str) -> list[str]:
    return _MARKED.findall(text)


def reveal(text: str, keep_literals: bool) -> str:
    """Marked text as it may be recorded."""
    if _OPEN not in text:
        return text
    return _MARKED.sub(lambda found: without_credentials(found[1]) if keep_literals else MASK, text)


def without_credentials(text: str) -> str:
    return _USER.sub(f"{MASK}@", _PARAMETER.sub(rf"\1{MASK}", LOGIN.sub(f"{MASK}@", text)))


def is_name(text: str, names: frozenset[str]) -> bool:
    """Whether a string of the user's says no more than the lower-case `names`, or than Spark's API."""
    text = text.lower().replace("`", "")
    if text in names or _API_WORD.fullmatch(text):
        return True
    if "." in text and all(part in names or part == "*" for part in text.split(".")):
        return True
    # A table without its catalog, or a path that is relative or partly a glob.
    ending = re.sub(r"^(\./|file:/*|s3[an]:/*)|/[^/]*\*[^/]*$|/$", "", text)
    return bool(ending) and any(n.endswith((f".{ending}", f"/{ending.lstrip('/')}")) for n in names)


def sql(text: str, keep_literals: bool = False) -> str:
    """SQL without its comments, and without its strings unless they are kept. Lines stay where they are.

    The values of OPTIONS and the like, and of SET, are credentials as far as we can tell.
    """
    pieces, at, settings_depth, first, previous = [], 0, 0, "", ""
    for kind, typed, start in sql_text.tokens(text):
        pieces.append(text[at:start])
        piece, at = typed, start + len(typed)
        if kind == "comment":
            pieces.append("\n" * typed.count("\n") or " " * typed.startswith("/*"))
            continue
        first = first or typed.lower()
        if typed == "=" and first == "set":
            return "".join(pieces) + f"= {MASK}" + "\n" * text.count("\n", at)
        if kind == "string" and (settings_depth or not keep_literals):
            piece = f"'{MASK}'" + "\n" * typed.count("\n")
        elif kind in ("string", "name"):
            piece = without_credentials(typed)
        elif typed == "(" and (settings_depth or previous in _SETTINGS):
            settings_depth += 1
        elif typed == ")" and settings_depth:
            settings_depth -= 1
        elif settings_depth and typed.isdigit():
            piece = MASK
        previous = typed.lower()
        pieces.append(piece)
    return "".join(pieces) + text[at:]
