"""The last step of a compaction: a pack that says which of the older events a question needs."""

from contextlib import closing

from spark_lineage.index.tables import Tables
from spark_lineage.query.thinning import FEWEST, GRACE, new_summaries
from spark_lineage.store.base import Progress
from spark_lineage.store.cache import refreshed
from spark_lineage.store.packs import Compaction, Folder, publish, scratch_file


def summarize(folder: Folder, packed: Compaction, progress: Progress | None) -> None:
    if packed.events < FEWEST and len(folder.names("packs")) < 2:
        return  # A small store needs no index for this.
    with closing(refreshed(folder)) as tables, scratch_file() as path:
        with closing(Tables(str(path))) as pack:
            first = None
            for made in new_summaries(tables):
                made.add_to(pack)
                first = first or made.horizon
                if progress:
                    progress(
                        "Summarizing", int(made.horizon - first), int(tables.newest() - GRACE - first)
                    )
            pack.seal()
        if first is not None:
            publish(folder, path.read_bytes())
