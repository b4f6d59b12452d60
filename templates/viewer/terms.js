// The roles and origins of columns: each with its name, its meaning and an example.

export const TERMS = {
  created: [
    "Created",
    "Did not exist in the source: this pipeline computes it.",
    'df.withColumn("revenue", df.price * df.units)',
  ],
  modified: [
    "Modified",
    "A source column that was renamed, or changed under its own name.",
    'df.withColumn("price", df.price.cast("double"))',
  ],
  passthrough: [
    "Passthrough",
    "Copied from the source unchanged, under the same name.",
    'df.select("order_id")',
  ],
  intermediate: [
    "Intermediate",
    "Computed on the way, and used by a later step.",
    'df.withColumn("net", df.gross - df.tax)\n  .agg(F.sum("net"))',
  ],
  constant: [
    "Constant",
    "No source column feeds it: it is a literal or a generated value.",
    'df.withColumn("version", F.lit(2))',
  ],
  row_count: [
    "Row count",
    "It counts rows, and reads no particular column.",
    'df.groupBy("day").agg(F.count("*"))',
  ],
  opaque: [
    "Opaque",
    "Made by code that cannot be seen into, so every column that went in is listed.",
    "df.mapInPandas(score, schema)",
  ],
  unknown: [
    "Unknown",
    "Its lineage could not be resolved. It may have sources that are not listed.",
    "",
  ],
};
