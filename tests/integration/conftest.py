from tests.integration.kafka import kafka
from tests.integration.marquez import marquez
from tests.integration.postgres import postgres

__all__ = ["kafka", "marquez", "postgres"]
