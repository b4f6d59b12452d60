"""Reports of a store of hand-made events."""

import base64
import gzip
import json
import re
from importlib import resources

import jsonschema

from spark_lineage.api.arguments import index_of
from spark_lineage.output import report

SCHEMA = json.loads(resources.files("spark_lineage.output").joinpath("report.schema.json").read_text())


def store_report(store, *arguments, **options):
    return report.store_report(index_of(store), *arguments, **options)


def checked(report):
    """Its JSON, which must fit the schema."""
    document = json.loads(json.dumps(report.document()))
    jsonschema.validate(document, SCHEMA, jsonschema.Draft202012Validator)
    return document


def page_text(file):
    """An HTML report, followed by its unpacked data."""
    text = file.read_text()
    packed = re.findall(r'"(H4sI[\w+/=]+)"', text)
    return "\n".join([text, *(gzip.decompress(base64.b64decode(data)).decode() for data in packed)])
