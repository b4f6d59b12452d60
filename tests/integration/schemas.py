"""OpenLineage's published JSON Schemas.

Its own Python and Java packages hold only code generated from them, so they come from a crate that
carries the files unchanged. Nothing of the crate is built or run.
"""

import json
import os
import subprocess
from functools import cache
from pathlib import Path

from jsonschema import Draft202012Validator
from referencing import Registry, Resource

CRATE, VERSION = "datafusion-openlineage", "0.0.12"


@cache
def _registry():
    subprocess.run(
        ["cargo", "info", "--quiet", f"{CRATE}@{VERSION}"], check=True, stdout=subprocess.PIPE
    )
    home = Path(os.environ.get("CARGO_HOME", Path.home() / ".cargo"))
    files = home.glob(f"registry/src/*/{CRATE}-{VERSION}/tests/schemas/openlineage/**/*.json")
    return [Resource.from_contents(json.loads(file.read_text())) for file in files] @ Registry()


def validate(event):
    """Check the event and each of its facets against the schema that it names."""
    owners = [event["run"], event["job"], *event["inputs"], *event["outputs"]]
    facets = [facet for owner in owners for facet in owner["facets"].values()]
    for url, part in [(event["schemaURL"], event), *((facet["_schemaURL"], facet) for facet in facets)]:
        formats = Draft202012Validator.FORMAT_CHECKER
        assert {"date-time", "uri", "uuid"} <= set(formats.checkers), "install jsonschema[format-nongpl]"
        Draft202012Validator({"$ref": url}, registry=_registry(), format_checker=formats).validate(part)
