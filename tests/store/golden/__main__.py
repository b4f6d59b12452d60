"""Store the events below a given folder or, with no argument, save what is derived from them."""

import sys

import spark_lineage as spl
from tests.events import store_of
from tests.store.golden import FOLDER, derived, events, save

if sys.argv[1:]:
    store_of(*events(), store=spl.FileStore(f"{sys.argv[1]}/loose"))
    store_of(*events(), store=spl.FileStore(f"{sys.argv[1]}/packed")).compact()
else:
    save(FOLDER / "derived.json", derived())
