"""The names of tables behind JDBC URLs and connectors. No URL here is ever opened."""

import pytest
import sqlglot
from hypothesis import given
from hypothesis import strategies as st

from spark_lineage import connectors, databases, naming
from spark_lineage.model import Column
from spark_lineage.plan import jdbc
from spark_lineage.plan.tree import Attribute, Node
from spark_lineage.walk import bottom_up
from tests.fuzzing import ANY_PASSWORD, fuzz, secrets

# Each name, then every spelling of it: a URL without `jdbc:`, two spaces, and a table.
SPELLINGS = r"""
postgres://db:5432/shop.public.t
    postgresql://DB/shop?user=me&password=CANARY  t
    postgresql://db:5432,replica:5432/shop  PUBLIC."t"
    postgresql://me:CANARY@db/shop  shop.public.T
    aws-wrapper:postgresql://db/shop  t
postgres://db:6/Shop.s.T
    postgresql://db:6/Shop?currentSchema=S,public&password=a@CANARY  "T"
    postgresql://db:6/Shop?options=-c%20search_path=s  "T"
postgres://localhost:5432/shop.public.t
    postgresql:shop  t
postgres://[::1]:5432/shop.public.t
    postgresql://[::1]/shop  t
postgres://acme:eu:live:5432/shop.public.t
    postgresql:///shop?cloudSqlInstance=acme:eu:live  t
redshift://dw.eu-west-1:5439/dev.public.t
    redshift:iam://dw:eu-west-1/dev?DbUser=me@CANARY  "T"
    redshift://dw.eu-west-1:5439/dev;UID=me;PWD=CANARY  public.t
mysql://db:3306/shop.t
    mysql://me:CAN?A;RY/@db/shop  t
    mysql://db/other  `Shop`.`T`
    mariadb:sequential://db,replica/shop  t
    mysql:aurora://db:3306/shop  shop.t
    mysql:loadbalance://replica,db/shop  t
    mysql://(host=db,password=CANARY)/shop  t
    mysql://address=(host=db)(port=3306)(password=CANARY),address=(host=replica)/shop  t
sqlserver://db:1433/shop.dbo.t
    sqlserver://db;databaseName=shop;password={CANARY;database=CANARY}  t
    sqlserver://db:1433; database={Shop}  [dbo].[T]
    sqlserver://;serverName=db;databaseName=other  shop..t
    sqlserver://db\MSSQLSERVER;databaseName=shop  "dbo".t
    jtds:sqlserver://db:1433/shop;user=CANARY  dbo.t
sqlserver://db\blue/my shop.dbo.t
    sqlserver://db\Blue;databaseName=my shop  t
    sqlserver://db;instanceName=blue  [My Shop].dbo.t
    jtds:sqlserver://db:1433;instance=blue;databaseName=my shop  t
sqlserver://db:1500/shop.dbo.t
    sqlserver://db;portNumber=1500;databaseName=shop  t
oracle://db:1522/shop.hr.t
    oracle:thin:me/CANARY@db:1522:shop  hr.t
    oracle:thin:me/"CAN@ARY"@//db:1522/SHOP  "HR"."T"
    oracle:oci8:me/CANARY@db:1522/shop:dedicated  HR.T
    oracle:thin:@tcps://db:1522/shop?wallet_password=a@CANARY  hr.t
    oracle:thin:@ldap://db:1522/shop,cn=OracleContext,dc=com  hr.t
    oracle:thin:@(DESCRIPTION = (ADDRESS = (PORT = 1522)(HOST = db))(CONNECT_DATA = (SID = shop)))  hr.t
    oracle:oci:a/b@(description=(address=(host=db)(port=1522))(connect_data=(service_name=shop)))  hr.t
oracle://db:1521/shop.t
    oracle:thin:me/CANARY@//db/shop  t
    oracle:thin:@(DESCRIPTION=(ADDRESS=(HOST=db))(ADDRESS=(HOST=b)(PORT=9))(CONNECT_DATA=(SID=shop)))  t
oracle://prod:1521/hr."t"
    oracle:oci:scott/CANARY@prod  hr."t"
    oracle:oci:/@PROD  hr."t"
db2://db:50000/shop.s.t
    db2://db/SHOP:user=me;password=CANARY;currentSchema=S;  t
    db2://db:50000/shop  "S".T
snowflake://acme.example/SHOP.PUBLIC.T
    snowflake://acme.example/?db=shop&password=CANARY  t
    snowflake://acme.example:443?db=other&schema=other  shop.public."T"
snowflake://acme-live.example/SHOP.CRM.T
    snowflake://Acme_Live.example/?db=shop&schema=crm  t
teradata://db/shop.t
    teradata://db/USER=me,PASSWORD='CANARY,DATABASE=CANARY',DATABASE=Shop  t
    teradata://db/DBS_PORT=1025,DATABASE=other  "shop".T
teradata://db:1111/t
    teradata://db/DBS_PORT=1111  t
trino://db:443/hive.s.t
    trino://db/hive/s?accessToken=CANARY  t
    trino://db:443/hive  S."T"
    trino://db:443/other/other  hive.s.t
presto://db:8080/hive.s.t
    presto://db:8080/hive/s  t
clickhouse://db:8123/default.Hits
    clickhouse://db  Hits
    ch:https://me:CANARY@db:8123/other  default.`Hits`
bigquery:///my-shop.Sales.T
    bigquery://https://api.example/bigquery/v2:443;ProjectId=my-shop;OAuthAccessToken=CANARY  Sales.T
    bigquery://api.example;ProjectId=my-shop;DefaultDataset=Sales  T
    bigquery://api.example;ProjectId=other  `my-shop.Sales.T`
databricks://db:443/main.s.t
    databricks://db:443/s;httpPath=/sql/1;ConnCatalog=main;PWD=CANARY  t
    databricks://db;ConnCatalog=Main;ConnSchema=s  `T`
    spark://db:443/default;UID=token;PWD=CANARY  main.s.t
hive2://db:10000/s.t
    hive2://db/s;principal=hive/db@CANARY?hive.x=1#y=CANARY  t
    hive2://db:10000/default  S.`t`
hive2://zk\live:2181/default.t
    hive2://zk:2181,zk2:2181/;serviceDiscoveryMode=zooKeeper;zooKeeperNamespace=live  t
sqlite:///data/shop.db.t
    sqlite:/data/shop.db?password=CANARY  T
derby:///memory:shop.t
    derby:memory:shop;create=true;password=CANARY  "T"
    derby:;databaseName=memory:shop  t
sap://db:30015/Shop.s.t
    sap://db:30015/?databaseName=Shop&currentschema=s&password=CANARY  t
    sap://db:30015/Shop  s.t
"""


def spellings():
    for line in SPELLINGS.strip().splitlines():
        if not line.startswith(" "):
            name = line
        else:
            yield *f"jdbc:{line.strip()}".split("  "), name


def named(**options):
    (dataset,) = connectors.datasets({"format": "jdbc"} | options, "read")
    return dataset.name


@pytest.mark.parametrize(("url", "table", "name"), list(spellings()))
def test_every_spelling_of_a_table_gives_its_name(url, table, name):
    assert named(url=url, dbtable=table) == name


@pytest.mark.parametrize(("url", "table", "name"), list(spellings()))
def test_a_table_in_a_query_has_the_same_name(url, table, name):
    query = connectors.Query(url, f"(SELECT a FROM {table.replace('..', '.dbo.')}) q")
    nodes = bottom_up([jdbc.plan(query, [Attribute(1, "a")], (Column("a"),))], Node.inputs)
    assert [node.dataset.name for node in nodes if node.dataset] == [name]


@pytest.mark.parametrize(
    ("options", "name"),
    [
        ({"url": "jdbc:sqlserver://db", "databasename": "Shop"}, "sqlserver://db:1433/shop.dbo.t"),
        ({"url": r"jdbc:sqlserver://db\a", "database": "a b"}, r"sqlserver://db\a/a b.dbo.t"),
        ({"url": "jdbc:postgresql://db/Shop", "currentschema": "s"}, "postgres://db:5432/Shop.s.t"),
        ({"url": "jdbc:postgresql://db/shop", "schema": "no"}, "postgres://db:5432/shop.public.t"),
        ({"url": "jdbc:db2://db/shop", "currentschema": "S"}, "db2://db:50000/shop.s.t"),
        ({"url": "jdbc:databricks://db", "conncatalog": "c"}, "databricks://db:443/c.default.t"),
        ({"format": "postgresql", "host": "db", "database": "shop"}, "postgres://db:5432/shop.public.t"),
        ({"format": "mysql", "host": "db", "port": "7", "database": "shop"}, "mysql://db:7/shop.t"),
        ({"format": "bigquery", "project": "my-shop", "dataset": "D"}, "bigquery:///my-shop.D.t"),
        (
            {"format": "net.snowflake.spark.snowflake", "sfurl": "https://Acme.example:443/"}
            | {"sfdatabase": "d", "sfschema": '"s"'},
            "snowflake://acme.example/D.s.T",
        ),
        ({"format": "mongodb", "uri": "mongodb://me:CAN/ARY@db/shop?x=CANARY"}, "mongodb://db/shop.t"),
        (
            {"format": "ledger", "host": "me:CANARY@Books:99/x", "database": "gl"},
            "ledger://books:99/gl.t",
        ),
    ],
)
def test_options_beside_the_url_name_a_table_and_the_tables_of_a_query(options, name):
    query = connectors.datasets({"format": "jdbc", "query": "select a from t;"} | options, "read")
    assert (named(**options, dbtable="t"), named(**options, path="t")) == (name, name)
    assert (naming.jdbc_name(query.url, ["t"]), query.text) == (name, "(select a from t\n)")


@pytest.mark.parametrize(
    ("options", "name"),
    [
        ({"format": "bigquery", "path": "my-shop:d.t", "project": "other"}, "bigquery:///my-shop.d.t"),
        ({"format": "ledger", "database": "gl", "table": "gl.t"}, "ledger:///gl.t"),
        ({"format": "ledger", "database": "gl", "table": "a.t"}, "ledger:///gl.a.t"),
        ({"format": "es", "es.nodes": "a:9200,b:9200", "path": "logs/doc"}, "es://a:9200/logs/doc"),
        (
            {"format": "kafka", "kafka.bootstrap.servers": "SSL://a:1,SSL://b:1", "topic": "t"},
            "kafka://a:1/t",
        ),
    ],
)
def test_other_connectors(options, name):
    assert named(**options) == name


def test_a_query_given_to_load_is_no_path():
    text = "SELECT a / 2 FROM d.t WHERE b = 'CANARY'"
    assert not connectors.is_files("bigquery", text)
    assert connectors.datasets({"format": "bigquery", "path": text}, "read").text == f"({text}\n)"


@pytest.mark.parametrize(
    "url",
    [
        "jdbc:sybase:Tds:{}:5000?user=me&password={}",
        "jdbc:awsathena://AwsRegion={};Password={}",
        "jdbc:oracle:thin:@(DESCRIPTION=(ADDRESS=(PROTOCOL=ipc)(PIPE={}))(PASSWORD={}))",
        "jdbc:odd:{}:me/{}@x",
    ],
)
def test_a_url_that_cannot_be_parsed_names_its_database_by_a_digest(url):
    live, again, test = (
        naming.jdbc_name(url.format(*values), ["t"])
        for values in (("live", "CANARY"), ("live", "new"), ("test", "CANARY"))
    )
    assert live == again != test
    assert "canary" not in live.lower()
    assert "live" not in live


def test_every_dialect_is_one_of_sqlglots():
    assert all(sqlglot.Dialect.get_or_raise(vendor.dialect) for vendor in databases.VENDORS)


@fuzz
@given(st.sampled_from([url for url, _, _ in spellings() if "//" in url]), ANY_PASSWORD, st.data())
def test_no_login_or_parameter_gets_into_a_name(url, password, data):
    vendor = databases.vendor_of(url)
    if "@" not in url and vendor.scheme != "bigquery":
        # `//me:1/x@host` is also a path on the host `me`.
        url = url.replace("//", f"//CANARY:a{password}@", 1)
    key = data.draw(st.sampled_from(["password", "token", "sslKey", "anything"]))
    value = data.draw(secrets("".join(set("a1/?;:@#&=%!$+,()") - set(vendor.separators))))
    separator = vendor.separators[0] if "=" in url else "?" if vendor.separators == "&" else ";"
    name = naming.jdbc_name(f"{url}{separator}{key}={value}", ["t"])
    assert "canary" not in name.lower()
