"""What can go wrong with a store."""


class StoreError(Exception):
    """The store cannot be read or written. The message holds no credential."""


class NewerFormatError(StoreError):
    """A later release wrote this. Skipping it would give answers that only look complete."""

    def __init__(self, where: str, version: int) -> None:
        super().__init__(f"{where} has format {version}, which needs a newer spark-lineage: upgrade it")


class DamagedError(StoreError, ValueError):
    """These bytes are not what a store wrote."""
