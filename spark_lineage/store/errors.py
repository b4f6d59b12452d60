"""What can go wrong with a store."""

from spark_lineage.errors import DamagedError, NewerFormatError, StoreError

__all__ = ["DamagedError", "NewerFormatError", "StoreError"]
