"""Reports and OpenLineage events."""
