"""Events as bytes, for a store of your own."""

from spark_lineage.codec import decode, encode

__all__ = ["decode", "encode"]
