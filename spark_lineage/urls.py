"""The parts of a URL that name a thing. Logins, parameters and signatures are never among them.

`urllib.parse` cannot do this: people type passwords with `/`, `?` and `@` in them, unescaped.
"""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

SERVER = r"(?P<host>\[[\da-fA-F:.]+\]|[\w.\\-]*)(?::(?P<port>\d{1,5}))?"
SERVERS = rf"{SERVER}(?P<others>(?:,(?:\[[\da-fA-F:.]+\]|[\w.-]+)(?::\d{{1,5}})?)*)"

_SCHEME = r"[A-Za-z][\w+.-]*"
_START = re.compile(rf"\s*((?:{_SCHEME}:)+)(?://|/(?=[^/]*:.*@)|(?P<no_host>)(?=/))|//(?=[^/]*:.*@)")
_ADDRESS = re.compile(rf"{SERVERS}(?=[/?;#]|\s*\Z)")
_CHAIN = re.compile(rf"::(?=(?:\w+::)*{_SCHEME}://)")
_IN_TEXT = re.compile(rf"(?is)\bjdbc:.*|(?<![\w+.-]){_SCHEME}://(?:[^\s/]*:(?!\d+\b)[^\n]*@)?\S*")
_CREDENTIAL = r"(?i:[\w.-]*(?:passw|pwd|secret|token|credential|user|uid|key\b|sig\b)[\w.-]*)"
_HADOOP_PATH = re.compile(rf"(?s)(?:({_SCHEME}):(?://([^/]*))?+)?(/.*)")
_HDFS_PORT = ":8020"

# On these, what stands before the @ is a container or bucket.
_HAS_CONTAINER = {"abfs", "abfss", "wasb", "wasbs", "oci"}
_HAS_NO_LOGIN = {"hdfs", "webhdfs", "swebhdfs", "viewfs", "ofs", "o3fs", "alluxio", "file"}
_HAS_NO_PORT = {"s3", "s3a", "s3n", "gs", "gcs", "oss"}


class Url(NamedTuple):
    scheme: str  # in lower case
    host: str = ""  # the first, where there are several
    port: str = ""
    path: str = ""  # empty, or with its leading slash
    container: str = ""

    @property
    def authority(self) -> str:
        server = f"{self.host}:{self.port}" if self.port else self.host
        return f"{self.container}@{server}" if self.container else server

    def __str__(self) -> str:
        return f"{self.scheme}:{'//' * bool(self.authority)}{self.authority}{self.path}"


def parse(text: str) -> Url | None:
    """The naming parts of a URL, or None for a plain path. Of an fsspec chain, those of its last link.

    >>> parse("s3a://KEY:se/cr@t@bucket/in/?X-Amz-Signature=1f")
    Url(scheme='s3a', host='bucket', port='', path='/in/', container='')

    Where a login cannot be told from the host, the host is a `stand_in`, and there is no path.
    """
    text = _links(text)[-1]
    start, jdbc = _START.match(text), re.match(r"(?i)\s*(jdbc(?::[a-z][\w+-]*(?=:))?):", text)
    if not start or (jdbc and start["no_host"] is not None):
        return Url(jdbc[1].lower(), stand_in(text)) if jdbc else None
    scheme, rest = (start[1] or "file").removesuffix(":").lower(), text[start.end() :]
    if start["no_host"] is not None:
        return Url(scheme, path=_path(scheme, rest))
    found = address(rest, _ADDRESS, _is_path_with_at_sign(scheme, rest))
    if not found:
        return Url(scheme, stand_in(text))
    login = rest[: found.start()]
    container = login[:-1] if scheme in _HAS_CONTAINER and re.fullmatch(r"[\w$.-]+@", login) else ""
    return Url(scheme, found["host"], found["port"] or "", _path(scheme, rest[found.end() :]), container)


def on_file_system(path: str, default: Callable[[], str]) -> str:
    """An absolute path or a URL, with the host that Hadoop takes from its `default` file system.

    >>> [on_file_system(path, lambda: "hdfs://nn:8020") for path in ("/x", "hdfs:///x", "hdfs://NN/x")]
    ['hdfs://nn:8020/x', 'hdfs://nn:8020/x', 'hdfs://nn:8020/x']
    """
    typed = _HADOOP_PATH.fullmatch(path)
    scheme, server = ((typed[part] or "").lower() if typed else "" for part in (1, 2))
    if not typed or scheme == "file" or (server and scheme != "hdfs"):
        return path
    own = parse(default()) or Url("file")
    is_own_server = server.removesuffix(_HDFS_PORT) in (
        "",
        own.authority.lower().removesuffix(_HDFS_PORT),
    )
    is_own = own.scheme != "file" and scheme in ("", own.scheme) and is_own_server
    return f"{own._replace(path='')}{typed[3]}" if is_own else path


def public(text: str) -> str:
    """A URL, an fsspec chain or a list of URLs, with only their naming parts. A plain path stays.

    >>> public("simplecache::sftp://me:secret@files:22/lineage")
    'simplecache::sftp://files:22/lineage'
    """
    is_list = _START.match(text) and not text.lstrip().lower().startswith("jdbc:")
    listed = re.split(rf",\s*(?={_SCHEME}://)", text) if is_list else [text]
    return ",".join("::".join(str(parse(link) or link) for link in _links(one)) for one in listed)


def public_in(text: str) -> str:
    """Any text, with each URL in it made `public`. A JDBC URL may hold spaces, so it ends the text."""
    return _IN_TEXT.sub(lambda found: public(found[0]), text)


def address(text: str, pattern: re.Pattern[str], has_no_login: bool = False) -> re.Match[str] | None:
    """Where `pattern` matches after the login that `text` may start with. None if that is ambiguous.

    A login ends at the last @, unless that lies in the value of a parameter.
    """
    starts = [0, *(at.end() for at in re.finditer("@", text) if not has_no_login)]
    found = None
    for later in filter(None, (pattern.match(text, start) for start in starts)):
        between = text[found.end() if found else 0 : later.start()]
        keys = re.findall(r"(?:^|[?;&,:/(])\s*([A-Za-z][\w.-]*)\s*=", between)
        if any(re.fullmatch(_CREDENTIAL, key) for key in keys):
            return found
        if found and keys:
            return None if found.start() else found
        found = later
    return found


@lru_cache
def stand_in(text: str) -> str:
    """A host's name for a URL that cannot be parsed: the same in every job, and telling nothing.

    What looks like a credential is left out of the digest, so a new password gives the same name.
    The digest is short and slow, so that it is of little use for guessing one that remains.
    """
    import hashlib  # It loads OpenSSL, which few jobs need.

    text = re.sub(rf"(?<![\w.-]){_CREDENTIAL}\s*=\s*(?:\{{[^}}]*\}}|[^;&,)]*)", "", text)
    text = re.sub(r"(?<=//)[^/:]*:[^=]*@|(?<=:)[\w.]+/[^=]*@", "@", text)
    digest = hashlib.pbkdf2_hmac("sha256", text.encode(errors="replace"), b"spark-lineage", 20_000)
    return f"unparsed-{digest[:5].hex()}"


def _links(text: str) -> list[str]:
    return _CHAIN.split(text) if re.match(rf"{_SCHEME}:[:/]", text) else [text]


def _is_path_with_at_sign(scheme: str, rest: str) -> bool:
    """`bucket/a@b` is a path. `me:12/a@b` may be a login, so it is one unless `me` is surely a host."""
    first = re.match(rf"{SERVER}/", rest)
    if not first or scheme.startswith("jdbc"):
        return False
    is_host = scheme in _HAS_NO_LOGIN or (scheme not in _HAS_NO_PORT and "." in first["host"])
    return is_host or not first["port"]


def _path(scheme: str, rest: str) -> str:
    if scheme == "file":
        return rest
    if scheme.startswith("jdbc"):
        return re.split(r"[^\w/.$-]|[\w.]*\s*=", rest)[0]
    # Only the web reserves `?`. Elsewhere it is also a wildcard, and `#` and `;` are part of names.
    end = r"[?#;]" if scheme in ("http", "https") else r"^[?#;]|[#;][\w.-]+=|\?(?:[^/?=]+=|.*&)"
    return re.split(end, rest)[0]
