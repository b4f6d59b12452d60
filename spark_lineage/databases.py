"""Which database a JDBC URL leads to, and how each vendor spells the names of its tables."""

import re
from collections.abc import Mapping, Sequence
from enum import Enum, auto
from typing import NamedTuple
from urllib.parse import quote, unquote

from spark_lineage import urls


class Case(Enum):
    """What a database does with the letters of a name."""

    LOWER = auto()  # unquoted names are folded to lower case
    UPPER = auto()  # unquoted names are folded to upper case
    UPPER_SHOWN_LOWER = auto()  # as UPPER, but our names have them in lower case
    IGNORED = auto()  # quoted or not, case makes no difference
    KEPT = auto()  # quoted or not, case matters


class Vendor(NamedTuple):
    scheme: str  # that its datasets' names start with
    aliases: str = ""  # its other names, in JDBC URLs or as a connector's format
    port: str = ""
    dialect: str | None = None  # sqlglot's
    case: Case = Case.LOWER
    # For each level above a table, outermost first, the settings that choose it.
    levels: tuple[str, ...] = ("databasename database", "currentschema schema")
    schema: str = ""  # the innermost level, where nothing chooses it
    separators: str = ";&"  # between the settings of a URL
    shows_port: bool = True  # also when it is the default one


_ANY, _ORACLE = Case.IGNORED, Case.UPPER_SHOWN_LOWER
_POSTGRES = ("pgdbname dbname", "currentschema search_path")
_SNOWFLAKE = ("sfdatabase db database", "sfschema schema")
_BIGQUERY = ("project projectid parentproject", "dataset defaultdataset")
_DATABRICKS = ("conncatalog catalog", "connschema schema")
VENDORS = (
    Vendor("postgres", "postgresql", "5432", "postgres", Case.LOWER, _POSTGRES, "public", "&"),
    Vendor("redshift", "", "5439", "redshift", _ANY, _POSTGRES, "public"),
    Vendor("mysql", "mariadb mysql+srv", "3306", "mysql", _ANY, ("dbname database",), "", "&"),
    Vendor("sqlserver", "sqldw", "1433", "tsql", _ANY, ("databasename database", ""), "dbo", ";"),
    Vendor("oracle", "", "1521", "oracle", _ORACLE, ("", "")),
    Vendor("db2", "", "50000", None, _ORACLE, ("databasename", "currentschema"), "", ";"),
    Vendor("snowflake", "", "443", "snowflake", Case.UPPER, _SNOWFLAKE, "PUBLIC", "&", False),
    Vendor("teradata", "", "1025", "teradata", _ANY, ("database",), "", ",", False),
    Vendor("trino", "", "443", "trino", _ANY, ("catalog", "schema"), "", "&"),
    Vendor("presto", "", "8080", "presto", _ANY, ("catalog", "schema"), "", "&"),
    Vendor("clickhouse", "ch", "8123", "clickhouse", Case.KEPT, ("database",), "default", "&"),
    Vendor("bigquery", "", "", "bigquery", Case.KEPT, _BIGQUERY, "", ";"),
    Vendor("databricks", "spark", "443", "databricks", _ANY, _DATABRICKS, "default", ";"),
    Vendor("hive2", "", "10000", "hive", _ANY, ("dbname",), "default", ";?#"),
    Vendor("sqlite", "", "", "sqlite", _ANY),
    Vendor("duckdb", "", "", "duckdb", _ANY),
    *(Vendor(scheme, case=_ORACLE) for scheme in ("h2", "derby", "hsqldb")),
)
BY_NAME = {name: vendor for vendor in VENDORS for name in (vendor.scheme, *vendor.aliases.split())}

_EMBEDDED = {"sqlite", "duckdb", "h2", "derby", "hsqldb"}
_HOST, _PORT = "cloudsqlinstance servername", "portnumber dbs_port"
_INSTANCE = "instancename instance zookeepernamespace"
SETTINGS = frozenset(
    " ".join([_HOST, _PORT, _INSTANCE, *(k for v in VENDORS for k in v.levels)]).split()
)
"""The settings that may name a database, in a URL or beside it."""

_PREFIX = re.compile(r"(?i)\s*(?:jdbc[\w-]*:)?((?:[a-z][\w+-]*:)*)")
_ADDRESS = re.compile(rf"{urls.SERVERS}(?=[/?;#]|\s*\Z)")
_PATH = re.compile(r"((?:/(?:[\w.$%~+-]++(?!\s*=))?)*)(?:[?;&#:,]|(?<=/)(?=\w+\s*=)|\s*\Z)")
_VALUE = re.compile(r"""[{']?((?:[\w.$%:/~+\\ -]|"[^"]*")*?)[}']?\s*(?:[;&,?#]|\Z)""")
_MYSQL_HOSTS = re.compile(r"(?i)\[?(?:address\s*=\s*)?\([^?]*\)\]?(?=[/?]|\Z)")
_ORACLE_ADDRESS = re.compile(
    rf"(?i)(?<=@)\s*(?:(?=\(\s*(?:description|address))|(?:(?:tcps?|ldaps?):)?(?://)?(?=[\w\[])"
    rf"{urls.SERVERS}(?:[:/](?:cn=[^/]*/)?(?P<service>[\w.$#-]+))?(?=[?,:/\s]|\Z))"
)


class Database(NamedTuple):
    vendor: Vendor
    server: str
    levels: tuple[str, ...]  # the current database and schema, as our names have them; "" if unknown

    def table(self, parts: Sequence[str]) -> str:
        """The dataset's name for a table whose parts are written as in SQL, each quoted or not."""
        if self.vendor.scheme == "bigquery":  # One pair of backticks may hold all the parts.
            parts = re.split(r"[.:]", ".".join(parts).replace("`", "").replace('"', ""))
        *typed, last = (_spelled(part, self.vendor.case) for part in parts)
        above = [*self.levels[: max(len(self.levels) - len(typed), 0)]]
        above += [part or self.vendor.schema for part in typed]  # SQL Server's `db..t`
        return f"{self.vendor.scheme}://{self.server}/{'.'.join(filter(None, [*above, last]))}"

    @property
    def url(self) -> str:
        """A JDBC URL that leads to this database, and says nothing else."""
        vendor, settings = self.vendor, []
        for keys, level in zip(vendor.levels, self.levels, strict=True):
            is_folded = vendor.case is Case.UPPER_SHOWN_LOWER and level.islower()
            if keys and level:
                settings.append(f"{keys.split()[0]}=" + quote(level if is_folded else f'"{level}"', ""))
        return f"jdbc:{vendor.scheme}://{self.server};{vendor.separators[0].join(settings)}"


class _Unparsed(Exception):
    """A part of the URL has a form that we do not know, so it may hold anything."""


def vendor_of(url: str) -> Vendor:
    """A driver that wraps another puts its own name first: `jdbc:jtds:sqlserver:`."""
    words = _match(_PREFIX, url)[1].lower().split(":")
    return next((BY_NAME[word] for word in words if word in BY_NAME), Vendor(words[0] or "jdbc"))


def at(url: str, options: Mapping[str, str] = {}) -> Database:
    """The database at a JDBC URL. `options` are the connection's properties, with lower-case keys.

    >>> at("jdbc:sqlserver://db;password={a;b}", {"databasename": "Shop"}).table(["[Orders]"])
    'sqlserver://db:1433/shop.dbo.orders'
    """
    vendor, prefix = vendor_of(url), _match(_PREFIX, url)
    rest = url[prefix.end() :]
    try:
        if vendor.scheme == "oracle" and ("@" in url or not rest.startswith("//")):
            return _oracle(vendor, url[prefix.start(1) :])
        if rest.startswith("//"):
            return _on_server(vendor, _plain(vendor, rest[2:]), options, prefix[1].lower())
        if vendor.scheme in _EMBEDDED:
            file, _, tail = re.sub(r"\?", ";", url[prefix.start(1) :].partition(":")[2]).partition(";")
            file = file or _setting(_settings(tail, ";"), "databasename")
            return Database(vendor, "", (_match(r"[\w./:$~ \\-]*\Z", file)[0].strip("/"), ""))
        if vendor.scheme == "postgres":
            return _on_server(vendor, f"localhost/{rest.lstrip('/')}", options)
        raise _Unparsed
    except _Unparsed:
        chosen = (f";{key}={options[key]}" for key in sorted(SETTINGS.intersection(options)))
        return Database(vendor, urls.stand_in(url + "".join(chosen)), ("",) * len(vendor.levels))


def _plain(vendor: Vendor, rest: str) -> str:
    """Some vendors' own ways to write a server, as `host:port`."""
    if vendor.scheme == "bigquery":  # There is one BigQuery, whichever endpoint leads to it.
        return ";" + rest.partition(";")[2]
    if vendor.scheme == "redshift":
        return re.sub(r"^([\w-]+):([a-z]+(?:-[a-z]+)+-\d)(?=/[^@]*(?:[?;]|\Z))", r"\1.\2", rest)
    if vendor.scheme == "snowflake":
        # An account's name may have `_` where its host has `-`.
        rest = re.sub(r"(?i)^https?://", "", rest)
        return re.sub(r"^[\w.-]+(?=(?::\d+)?(?:[/?]|\Z))", lambda host: host[0].replace("_", "-"), rest)
    if vendor.scheme == "mysql" and (hosts := _MYSQL_HOSTS.match(rest)):
        return _described(re.split(r"\)\s*,", hosts[0])[0]) + rest[hosts.end() :]
    return rest


def _described(address: str) -> str:
    """`host:port` from `(HOST = h)(PORT = 1)` or `(host=h,port=1)`."""
    host = _match(r"(?is).*?[(,]\s*host\s*=\s*([\w.:\[\]-]+)\s*(?:[,)]|\Z)", address)[1]
    port = re.search(r"(?i)[(,]\s*port\s*=\s*(\d+)", address)
    return f"{host}:{port[1]}" if port else host


def _oracle(vendor: Vendor, url: str) -> Database:
    has_no_login = re.match(r"\w+:\w+:?/?@", url)
    found = urls.address(url.partition("?")[0] if has_no_login else url, _ORACLE_ADDRESS)
    if not found:
        raise _Unparsed
    if found["host"] is not None:
        host, port, service = found["host"], found["port"], found["service"] or ""
    else:
        descriptor = url[found.end() :]
        addresses = re.split(r"(?i)\(\s*address\s*=", descriptor)
        host, port = _match(urls.SERVER, _described(addresses[len(addresses) > 1])).group("host", "port")
        names = re.findall(
            r"(?i)\(\s*(service_name|sid|instance_name)\s*=\s*([\w.$#-]+)\s*\)", descriptor
        )
        service = _setting({key.lower(): name for key, name in names}, "service_name sid instance_name")
    return Database(vendor, _server(vendor, host, port), (service.lower(), ""))


def _on_server(vendor: Vendor, rest: str, options: Mapping[str, str], prefix: str = "") -> Database:
    found = urls.address(rest, _ADDRESS)
    if not found:
        raise _Unparsed
    path = _match(_PATH, rest[found.end() :])
    settings = {**options, **_settings(rest[found.end() + path.end() :], vendor.separators)}
    host, port = found["host"], found["port"]
    if "loadbalance" in prefix:  # The order of its servers means nothing.
        host, port = _match(urls.SERVER, min(found[0].lower().split(","))).group("host", "port")
    host = _setting(settings, _HOST) or host or ("localhost" if vendor.port else "")
    if not host and vendor.scheme != "bigquery":
        raise _Unparsed
    if instance := _setting(settings, _INSTANCE):
        host = host.partition("\\")[0] + "\\" + instance
    server = _server(vendor, host, _setting(settings, _PORT) or port)
    return Database(vendor, server, _levels(vendor, path[1], settings))


def _server(vendor: Vendor, host: str, port: str | None) -> str:
    host, port = host.lower().removesuffix("\\mssqlserver"), port or vendor.port
    # A named instance listens on a port of its own.
    is_implied = port == vendor.port and (not vendor.shows_port or "\\" in host)
    return host if is_implied or not port else f"{host}:{port}"


def _levels(vendor: Vendor, path: str, settings: Mapping[str, str]) -> tuple[str, ...]:
    given = [unquote(part) for part in path.split("/")[1:]]
    if vendor.scheme == "databricks" and len(given) == 1:
        given.insert(0, "")  # Its path is a schema.
    elif not vendor.dialect:
        given = ["/".join(filter(None, given))]  # It may be a file on the server.
    given += [""] * len(vendor.levels)
    typed = [_setting(settings, keys) or part for keys, part in zip(vendor.levels, given, strict=False)]
    if vendor.case is Case.LOWER and typed[0] and typed[0][0] != '"':
        typed[0] = f'"{typed[0]}"'  # PostgreSQL does not fold the name of a database.
    typed[-1] = typed[-1] or vendor.schema
    return tuple(_spelled(part, vendor.case) for part in typed)


def _settings(text: str, separators: str) -> dict[str, str]:
    """Braces or quotes keep a separator inside a value."""
    value = rf"\{{(?:[^}}]|\}}\}})*\}}|'(?:[^']|'')*'|[^{separators}]*"
    pairs = re.findall(rf"(?:^|[{separators}])\s*([\w.]+)\s*=\s*({value})", text)
    settings = {key.lower(): value for key, value in pairs}
    if path := re.search(r"search_path=([^ ]+)", unquote(settings.get("options", ""))):
        settings["search_path"] = path[1]
    return settings


def _setting(settings: Mapping[str, str], keys: str) -> str:
    """The value of the first of `keys` that is set. Of a list, such as a search path, its first item."""
    value = next((settings[key] for key in keys.split() if settings.get(key)), "")
    return _match(_VALUE, unquote(value))[1].strip()


def _spelled(part: str, case: Case) -> str:
    if not part or part[0] not in '"`[':
        return part if case is Case.KEPT else part.upper() if case is Case.UPPER else part.lower()
    name = part[1:-1].replace(part[-1] * 2, part[-1])
    if case is Case.UPPER_SHOWN_LOWER and name.islower():
        return f'"{name}"'
    is_folded = case is Case.IGNORED or (case is Case.UPPER_SHOWN_LOWER and name.isupper())
    return name.lower() if is_folded else name


def _match(pattern: str | re.Pattern[str], text: str) -> re.Match[str]:
    if found := re.match(pattern, text):
        return found
    raise _Unparsed
