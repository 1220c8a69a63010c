import os
import uuid
from contextlib import ExitStack

import pytest
from hypothesis import settings

from bluewatch.cli.logs import quiet_libraries
from pipeline.kafka.broker.jars import NoBrokerError
from pipeline.kafka.broker.temporary import temporary_broker
from pipeline.kafka.connection import Connection
from pipeline.topics.deployment import Deployment
from tests.support import unavailable

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")
quiet_libraries()

# A developer's own settings must not steer the commands under test.
for name in [name for name in os.environ if name.startswith("BLUEWATCH_")]:
    if not name.startswith("BLUEWATCH_TEST_"):
        del os.environ[name]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """All users of the broker go to one xdist worker, so that a run starts only one."""
    for item in items:
        if "broker" in getattr(item, "fixturenames", ()):
            item.add_marker(pytest.mark.kafka)
            item.add_marker(pytest.mark.xdist_group("broker"))


@pytest.fixture(scope="session")
def broker():
    """The address of the run's real Kafka. BLUEWATCH_TEST_BROKER names one that is running."""
    with ExitStack() as stack:
        try:
            yield os.environ.get("BLUEWATCH_TEST_BROKER") or stack.enter_context(temporary_broker())
        except NoBrokerError as error:
            unavailable(str(error))


@pytest.fixture
def deployment(broker):
    return Deployment(Connection(broker), f"test-{uuid.uuid4().hex[:8]}")
