"""A real dbt project over `shop.public.totals`, run by `dbt-ol` with our transport."""

import json
import subprocess

from tests.integration.venvs import environment, venv

# Installing dbt-core 1.12 fetches a program from outside the package index.
PACKAGES = ("dbt-core==1.11.*", "dbt-postgres==1.11.*", "openlineage-dbt==1.54.*")
SECRET = "no-such-zip"

_FILES = {
    "dbt_project.yml": "{name: shop, profile: shop, flags: {send_anonymous_usage_stats: false}}",
    "models/schema.yml": """{
        sources: [{name: lake, schema: public, tables: [{name: sums, identifier: totals}]}],
        models: [{name: gross, columns: [{name: gross, data_tests: [not_null]}]}]}""",
    "seeds/rates.csv": "zip,rate\nx,2\n",
    "models/kept.sql": f"""{{{{ config(materialized='ephemeral') }}}}
        select zip, total from {{{{ source('lake', 'sums') }}}} where zip != '{SECRET}'""",
    "models/gross.sql": """{{ config(materialized='table') }}
        select k.total * r.rate as gross
        from {{ ref('kept') }} k join {{ ref('rates') }} r using (zip)""",
    "models/everything.sql": "select * from {{ ref('gross') }}",
    "models/broken.sql": "select nothing from {{ ref('gross') }}",
    "snapshots/history.sql": """{% snapshot history %}
        {{ config(unique_key='gross', strategy='check', check_cols='all') }}
        select gross from {{ ref('gross') }}
        {% endsnapshot %}""",
}


def build(folder, postgres, wheel, store):
    login = {
        "host": postgres.host,
        "port": postgres.port,
        "user": postgres.user,
        "pass": postgres.password,
    }
    target = {"type": "postgres", "dbname": "shop", "schema": "public", **login}
    profile = json.dumps({"shop": {"target": "test", "outputs": {"test": target}}})
    for name, text in (_FILES | {"profiles.yml": profile}).items():
        (file := folder / "project" / name).parent.mkdir(exist_ok=True)
        file.write_text(text)
    settings = {
        "OPENLINEAGE__TRANSPORT__TYPE": "spark_lineage.transport.StoreTransport",
        "OPENLINEAGE__TRANSPORT__STORE": store,
        "DBT_SEND_ANONYMOUS_USAGE_STATS": "false",
        "DO_NOT_TRACK": "1",
    }
    env = environment(venv(folder / "venv", f"{wheel}[openlineage]", *PACKAGES), settings)
    done = subprocess.run(
        ["dbt-ol", "build"], cwd=folder / "project", env=env, capture_output=True, text=True
    )
    assert "PASS=5 WARN=0 ERROR=1 SKIP=0" in done.stdout, done.stdout + done.stderr
