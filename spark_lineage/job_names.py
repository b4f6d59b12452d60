"""What a job is called, where nobody has named it."""

import os
import re
import sys
from pathlib import PurePath
from typing import Any

_SAYS_NOTHING = {"__main__", "main", "cli", "<stdin>"}
_SPARKS_DEFAULT = re.compile(
    r"(?i)pyspark-?shell|pyspark|databricks shell|spark connect server|.*\.py|org\.apache\..*"
)


def current(application: str = "") -> str:
    """Its notebook, module or script. Where that tells nothing, the name of Spark's `application`."""
    main = vars(sys.modules["__main__"])
    module = getattr(main.get("__spec__"), "name", "").removesuffix("__main__").rstrip(".")
    script = PurePath(main.get("__file__") or "<stdin>")
    name = notebook() or module or script.stem
    if name not in _SAYS_NOTHING:
        return name
    if application and not _SPARKS_DEFAULT.fullmatch(application):
        return application
    if name == "<stdin>":
        return "interactive"
    return f"{script.parent.stem or 'script'}.{name}".removesuffix(".__main__")


def ipython() -> Any:
    """The running shell, if there is one."""
    return getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)()


def notebook() -> str:
    """The name of the one that this process is the kernel of, as Jupyter or VS Code tell it."""
    shell = ipython()
    given = (shell.user_ns.get(key) for key in ("__session__", "__vsc_ipynb_file__")) if shell else ()
    path = next(filter(None, given), os.environ.get("JPY_SESSION_NAME", "") if shell else "")
    return PurePath(path).stem if str(path).endswith(".ipynb") else ""
