"""setup.cfg lists packages and data by hand, so that templates/ can ship inside the package."""

from configparser import ConfigParser
from pathlib import Path

ROOT = Path(__file__).parent.parent
SETUP = ConfigParser()
SETUP.read(ROOT / "setup.cfg")


def test_every_package_is_listed():
    folders = {file.parent.relative_to(ROOT) for file in (ROOT / "spark_lineage").rglob("*.py")}
    packages = {".".join(folder.parts) for folder in folders} | {"spark_lineage.templates"}
    assert set(SETUP["options"]["packages"].split()) == packages


def test_every_template_is_shipped():
    templates = ROOT / "templates"
    patterns = SETUP["options.package_data"]["spark_lineage.templates"].replace(",", " ").split()
    shipped = {file for pattern in patterns for file in templates.glob(pattern) if file.is_file()}
    assert shipped == {
        f for f in templates.rglob("*") if f.is_file() and f.suffix not in (".py", ".pyc")
    }
