"""The relations that Delta's Python client has of its own, as plain ones that are safe to explain."""

import sys
from typing import Any

# Delta runs a job to analyze these, so we cannot ask for their columns.
_FACTS = {
    "describe_history": "version bigint, timestamp timestamp, userId string, userName string, "
    "operation string, operationParameters map<string,string>, job struct<jobId:string,jobName:string,"
    "jobRunId:string,runId:string,jobOwnerId:string,triggerType:string>, "
    "notebook struct<notebookId:string>, clusterId string, readVersion bigint, isolationLevel string, "
    "isBlindAppend boolean, operationMetrics map<string,string>, userMetadata string, engineInfo string",
    "describe_detail": "format string, id string, name string, description string, location string, "
    "createdAt timestamp, lastModified timestamp, partitionColumns array<string>, "
    "clusteringColumns array<string>, numFiles bigint, sizeInBytes bigint, "
    "properties map<string,string>, minReaderVersion int, minWriterVersion int, "
    "tableFeatures array<string>",
}


def make_plain(relation: Any) -> None:
    """`toDF` becomes a read of its table, and `history` or `detail` becomes data of the driver's."""
    if not relation.extension.type_url.endswith("/delta.connect.DeltaRelation"):
        return
    sent = sys.modules["delta.connect.proto"].DeltaRelation.FromString(relation.extension.value)
    if schema := _FACTS.get(sent.WhichOneof("relation_type")):
        relation.local_relation.schema = schema
    elif name := sent.scan.table.table_or_view_name:
        relation.read.named_table.unparsed_identifier = name
    elif path := sent.scan.table.path.path:
        relation.read.data_source.format = "delta"
        relation.read.data_source.paths.append(path)
