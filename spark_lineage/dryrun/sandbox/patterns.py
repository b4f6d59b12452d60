"""The patterns of dates that Spark's analyzer accepts, and that Spark refuses once it has a row."""

import re
from collections.abc import Iterator

from spark_lineage.dryrun.messages import Problem
from spark_lineage.model import Event

_TAKES_A_PATTERN = re.compile(
    r"\b(?:date_format|from_unixtime|(?:to_)?unix_timestamp|to_date|to_timestamp)"
    r"\((?:[^(),]|\((?:[^()]|\([^()]*\))*\))*, '([^'\\]*)'\)"
)


def doubts(event: Event) -> Iterator[Problem]:
    """They are no more than that, as the cluster may have the setting that allows them."""
    for step in event.steps:
        for pattern in _TAKES_A_PATTERN.findall(step.expression):
            if re.search("[YWwu]", pattern):
                site = event.site(step)
                reason = f"Spark refuses the pattern '{pattern}', unless timeParserPolicy is LEGACY"
                yield Problem(reason, site and (site.file, site.line))
