from tests.integration.kafka import kafka
from tests.integration.postgres import postgres

__all__ = ["kafka", "postgres"]
