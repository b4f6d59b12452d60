"""Other tools' OpenLineage events, as events of ours."""
