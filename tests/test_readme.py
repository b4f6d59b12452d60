"""The README's examples run, and print what it says. Links in the docs lead somewhere."""

import re
import shlex
from pathlib import Path
from textwrap import indent

from click.testing import CliRunner

from spark_lineage.cli import main

ROOT = Path(__file__).parents[1]
README = (ROOT / "README.md").read_text(encoding="utf-8")


def test_the_examples_run(spark, tmp_path, monkeypatch, capsys):
    (tmp_path / "orders.json").write_text(
        '{"id": 1, "status": "paid", "price": 2, "qty": 3, "coupon": "x"}'
    )
    monkeypatch.chdir(tmp_path)
    code = "\n".join(re.findall(r"```python\n(.*?)```", README, re.DOTALL))
    try:
        # The JVM has a working directory of its own.
        exec(code.replace('json("orders.json")', f'json("{tmp_path}/orders.json")'), {})
    finally:
        spark.sql("DROP TABLE IF EXISTS sales")
    assert capsys.readouterr().out.splitlines() == re.findall(r"^ *# (.*)", code, re.MULTILINE)
    assert (tmp_path / "report.html").exists()
    (command,) = re.findall(r"^spark-lineage (.*)", README, re.MULTILINE)
    assert "price * qty" in CliRunner().invoke(main, shlex.split(command)).output


def test_links_lead_somewhere():
    def anchors(page):
        titles = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}

    broken = []
    for page in [*ROOT.glob("*.md"), *(ROOT / "docs").glob("*.md")]:
        for file, anchor in re.findall(
            r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")
        ):
            target = page.parent / file if file else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {file}#{anchor}")
    assert broken == []


def test_the_checks_for_contributors_are_those_of_ci():
    _, checks = re.findall(r"```sh\n(.*?)```", (ROOT / "CONTRIBUTING.md").read_text(), re.DOTALL)
    assert indent(checks, "    ") in (ROOT / ".ci/run").read_text()
