"""Which names are parts of one dataset."""

import random
import uuid
from datetime import UTC, datetime

import pytest

from spark_lineage import dates

ID = "9c1f0e7b-5d2a-4c68-a3e1-f07b6d5c4a21"
FOLDED = f"""
/in/2027-01-01                                          /in
/in/2027/01/01/13                                       /in
/in/2027/1/5                                            /in
/in/2027-01                                             /in
/in/2027/01                                             /in
/in/202701/15                                           /in
/in/2027/2027-01-01                                     /in
/in/2027-01-01/hour=13                                  /in
/2027-01-01                                             /{{date}}
s3://logs-20270101/2027-01-01                           s3://logs-20270101
/in/dt=2027-01-01/orders                                /in/dt={{date}}/orders
/in/year=2027/month=1/day=5/orders                      /in/{{date}}/orders
/in/2027/orders_20270101.csv                            /in/{{date}}/orders_{{date}}.csv
/in/orders20270101T0300.csv.gz                          /in/orders{{date}}.csv.gz
/in/orders_20270101030000123.csv                        /in/orders_{{date}}.csv
/in/orders_2027-01-01_2027-01-31.csv                    /in/orders_{{date}}_{{date}}.csv
/in/orders_20270101_20270131.csv                        /in/orders_{{date}}_{{date}}.csv
/in/orders_31.01.2027.csv                               /in/orders_{{date}}.csv
/in/orders_01312027.csv                                 /in/orders_{{date}}.csv
/in/orders_31Jan2027.csv                                /in/orders_{{date}}.csv
/in/orders_2027-W05.csv                                 /in/orders_{{date}}.csv
/in/orders_2027Q1.csv                                   /in/orders_{{date}}.csv
/in/store_1234_20270101.csv                             /in/store_1234_{{date}}.csv
/in/orders_20270101_v2.csv                              /in/orders_{{date}}_v2.csv
/in/dump_1798761600.json                                /in/dump_{{date}}.json
/in/dump_1798761600123.json                             /in/dump_{{date}}.json
/in/dump_1798761600.123456.json                         /in/dump_{{date}}.json
/in/03:00:00/orders                                     /in/{{date}}/orders
/runs/scheduled__2027-01-01T00:00:00+00:00/out          /runs/scheduled__{{date}}/out
/runs/manual__2027-01-01T09:15:27.120345-05:00/out      /runs/manual__{{date}}/out
/runs/2027-01-01T00%3A00%3A00Z/out                      /runs/{{date}}/out
/tmp/run_{ID}                                           /tmp/run_{{uuid}}
/tmp/run_{ID.replace("-", "").upper()}/out              /tmp/run_{{uuid}}/out
spark_catalog.db.stg_{ID.replace("-", "_")}             spark_catalog.db.stg_{{uuid}}
spark_catalog.db.stg_2027_01_01                         spark_catalog.db.stg_{{date}}
spark_catalog.db.`stg_2027-01-01`                       spark_catalog.db.stg_{{date}}
spark_catalog.db.orders_202701                          spark_catalog.db.orders_{{date}}
spark_catalog.db.stg_20270101t030000z                   spark_catalog.db.stg_{{date}}
spark_catalog.db.s_scheduled__2027_01_01t00_00_00_00_00 spark_catalog.db.s_scheduled__{{date}}
spark_catalog.backup_20270101.orders                    spark_catalog.backup_{{date}}.orders
postgres://db:5432/shop.public.orders_20270101          postgres://db:5432/shop.public.orders_{{date}}
"""
APART = """/in/v2 /in/shard_12 /in/store_1234 /in/store_2027 /in/2027 /zip/20271 /zip/20271-0101
/zip/902101 /in/12345678 /in/20271301 /in/20270231 /in/120270101 /in/2027010199 /in/1234567890
/in/2125550123
/in/01/02 /in/1.2.2027 /in/deadbeef /in/market2027 hdfs://10.20.30.12:2027/in memory:job/rates_20270101
spark_catalog.db.`odd``one` kafka://b:9092/orders.v1"""
FORMS = """%F %Y%m%d %Y/%m/%d/%H %Y/%m/%d/%H/%M %Y%m%d%H %Y%m%d_%H%M%S %FT%T.%f%z %F_%H-%M-%S %F|%T
%d-%m-%Y %m-%d-%Y %Y-%m %Y%m %s %s000 %Y-%m-%d-%H-%M-%S-%f"""


@pytest.mark.parametrize(("name", "folded"), [line.split() for line in FOLDED.strip().splitlines()])
def test_a_date_a_time_or_a_uuid_folds(name, folded):
    template, stamps = dates.split(name)
    assert [dates.fold(each) for each in (name, template, folded)] == [folded] * 3
    assert dates.filled(template, iter(stamps)) == name


@pytest.mark.parametrize("name", APART.split())
def test_other_numbers_keep_datasets_apart(name):
    assert dates.fold(name) == name


@pytest.mark.parametrize("form", FORMS.split())
def test_every_moment_gives_one_name(form):
    choose = random.Random(form)
    moments = (datetime.fromtimestamp(choose.uniform(1.5e9, 1.99e9), UTC) for _ in range(300))
    names = (f"/in/a_{moment.strftime(form).replace('|', ' ')}_b.csv" for moment in moments)
    assert set(map(dates.fold, names)) == {"/in/a_{date}_b.csv"}


@pytest.mark.parametrize("before", ["run_", "run", "stage", "20270101_", "2027-01-01/", "2027-01-"])
def test_every_uuid_gives_one_name(before):
    choose = random.Random(1)
    ids = [uuid.UUID(int=choose.getrandbits(128), version=4) for _ in range(2000)]
    assert len({dates.fold(f"/tmp/{before}{text}/out") for id in ids for text in (id, id.hex)}) == 1


def test_a_formula_keeps_its_literals():
    formula = "stg_20270101.a + `s_2027-01-01`.b > 20270101 AND c = 'day_20270101'"
    assert dates.fold_names_in(formula) == "stg_{date}.a + s_{date}.b > 20270101 AND c = 'day_20270101'"
