"""The viewer as one HTML file, which can load nothing else."""

import base64
import gzip
import hashlib
import json
import re
from functools import cache
from importlib import resources
from pathlib import Path
from typing import Any

import jinja2

from spark_lineage.walk import bottom_up

_STYLES = (
    "theme",
    "parts",
    "labels",
    "sidebar",
    "shell",
    "graph",
    "cards",
    "overview",
    "pages",
    "trace",
    "code",
)
_IMPORT = re.compile(r'^import \{[^}]*\} from "\./(\w+\.js)";\n', re.MULTILINE)
_COMPRESS_ABOVE = 50_000  # bytes of data


def render(title: str, payload: dict[str, Any]) -> str:
    environment = jinja2.Environment(loader=jinja2.FunctionLoader(_asset), autoescape=True)
    environment.filters["csp_hash"] = _csp_hash
    template = environment.get_template("report.html.j2")
    return template.render(title=title, payload=_embedded(payload), **_shell())


def _embedded(payload: dict[str, Any]) -> str:
    """JSON that cannot end its script element: the payload itself, or a string of it gzipped."""
    text = json.dumps(payload, separators=(",", ":"))
    if len(text) > _COMPRESS_ABOVE:
        return json.dumps(base64.b64encode(gzip.compress(text.encode(), 6, mtime=0)).decode())
    return text.replace("<", "\\u003c")


@cache
def _shell() -> dict[str, str]:
    return {
        "css": _compact("".join(_asset(f"viewer/{name}.css") for name in _STYLES)),
        "js": _compact(_bundle("app.js")),
    }


def _bundle(*entries: str) -> str:
    """The modules as one, each after those that it imports. Their top-level names are all distinct."""
    names = bottom_up(entries, lambda name: _IMPORT.findall(_asset(f"viewer/{name}")))
    text = "".join(_IMPORT.sub("", _asset(f"viewer/{name}")) for name in names)
    return re.sub(r"(?m)^export ", "", text)


def _compact(source: str) -> str:
    """Without indentation and one-line comments."""
    lines = (line.strip() for line in source.splitlines())
    return "\n".join(line for line in lines if not re.fullmatch(r"(//.*|/\*.*\*/)?", line))


def _csp_hash(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()


def _asset(name: str) -> str:
    """A checkout has its templates beside the package, whichever checkout is the installed one."""
    package = resources.files("spark_lineage")
    root = package / "templates"
    if not root.is_dir():
        root = Path(__file__).parents[2] / "templates"
    return root.joinpath(name).read_text(encoding="utf-8")
