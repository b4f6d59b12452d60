"""Only the parts of a URL that name a thing get into a name."""

import doctest

import pytest
from hypothesis import given

from spark_lineage import databases, naming, urls
from tests.fuzzing import ANY_PASSWORD, fuzz


@pytest.mark.parametrize("module", [urls, databases])
def test_the_examples_in_docstrings_hold(module):
    failed, tried = doctest.testmod(module)
    assert (failed, tried > 0) == (0, True)


@pytest.mark.parametrize(
    ("path", "name"),
    [
        ("s3a://KEY:CANARY@bucket/a/", "s3://bucket/a"),
        ("s3a://KEY:1/CANARY@bucket/a", "s3://bucket/a"),
        ("s3n://KEY:CAN/ARY@bucket/a/", "s3://bucket/a"),
        ("s3a:/KEY:CANARY@bucket/a", "s3://bucket/a"),
        ("S3://bucket/A/day=1/hour=2/*.parquet", "s3://bucket/A"),
        ("s3://bucket/ann@example.com/a", "s3://bucket/ann@example.com/a"),
        ("hdfs://nn:8020/user/ann@CORP/a", "hdfs://nn:8020/user/ann@CORP/a"),
        ("sftp://ann@example.com:CAN/ARY@files:22/a", "sftp://files:22/a"),
        ("sftp://me:12/CANARY@files/a", "sftp://files/a"),
        ("https://CANARY@files.example:8443/a.csv?CANARY#CANARY", "https://files.example:8443/a.csv"),
        ("abfs://box@acme.example/a?sv=1&sig=CAN/A@RY", "abfss://box@acme.example/a"),
        ("wasbs://box@acme.example?sig=CANARY", "wasbs://box@acme.example"),
        ("oci://bucket@tenant/a", "oci://bucket@tenant/a"),
        ("hdfs://[::1]:8020//a/./b/../c", "hdfs://[::1]:8020/a/c"),
        ("zip://a.csv::s3://KEY:CANARY@bucket/a.zip", "s3://bucket/a.zip"),
        ("file:/a/b=c.csv", "/a/b=c.csv"),
        ("file:///a/b #1;c", "/a/b #1;c"),
        ("dbfs:/mnt/a/", "dbfs:/mnt/a"),
    ],
)
def test_a_path_has_one_name_without_credentials(path, name):
    assert naming.path_name(path) == naming.files_name(naming.path_name(path)) == name


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("/data/a@b?c=d", "/data/a@b?c=d"),
        ("out/lineage", "out/lineage"),
        ("dbfs:/lineage", "dbfs:/lineage"),
        ("simplecache::zip://a::ftp://me:a::b@files/x", "simplecache::zip://a::ftp://files/x"),
        ("thrift://me:CANARY@a:9083, thrift://b:9083", "thrift://a:9083,thrift://b:9083"),
        ("jdbc:db2://db:1/shop:password=CANARY;", "jdbc:db2://db:1/shop"),
        ("jdbc:teradata://db/USER=me,PASSWORD=CANARY", "jdbc:teradata://db/"),
    ],
)
def test_a_setting_shows_its_naming_parts(text, shown):
    assert urls.public(text) == shown


def test_urls_inside_text_show_their_naming_parts():
    text = "see https://me:CAN ARY@h/a?sig=CANARY or jdbc:sqlserver://h; password=CANARY"
    assert urls.public_in(text) == "see https://h/a or jdbc:sqlserver://h"


def test_what_cannot_be_parsed_stays_apart_and_tells_nothing():
    one, again, other = (
        naming.path_name(f"x://{{{host}}}/a?token={token}")
        for host, token in (("CANARY", 1), ("CANARY", 2), ("other", 1))
    )
    assert one == again != other
    assert "CANARY" not in one


@pytest.mark.parametrize(
    "url",
    [
        "s3a://CANARY:{}@bucket/a",
        "abfss://box:{}@acme.example/a",
        "simplecache::gs://me:{}@bucket/a",
        "jdbc:oracle:thin:me/{}@db:1521/shop",
        "jdbc:sqlserver://db;password={{{}}}",
        "https://files.example/a?signature={}",
        "wasbs://box@acme.example/a?sv=1&sig={}",
    ],
)
@fuzz
@given(ANY_PASSWORD)
def test_no_form_of_a_url_holds_its_secret(url, secret):
    text = url.format(secret)
    shown = [naming.path_name(text), naming.files_name(text), urls.public(text)]
    assert (
        "canary" not in " ".join([*shown, urls.public_in(url.format(secret.replace(" ", "")))]).lower()
    )


@pytest.mark.parametrize(
    ("default", "typed", "meant"),
    [
        ("hdfs://nn:8020/", "hdfs://nn/x", "hdfs://nn:8020/x"),
        ("hdfs://nn", "HDFS://nn:8020/x", "hdfs://nn/x"),
        ("hdfs://nn:9000", "hdfs:/x", "hdfs://nn:9000/x"),
        ("abfss://lake@account", "/x", "abfss://lake@account/x"),
        ("hdfs://nn:9000", "hdfs://nn/x", None),
        ("hdfs://nn", "hdfs://other/x", None),
        ("hdfs://nn", "hdfs://nn", None),
        ("hdfs://nn", "file:///x", None),
        ("hdfs://nn", "dbfs:/x", None),
        ("file:///", "/x", None),
        ("", "/x", None),
    ],
)
def test_a_path_takes_the_host_of_the_default_file_system(default, typed, meant):
    assert urls.on_file_system(typed, lambda: default) == (meant or typed)
