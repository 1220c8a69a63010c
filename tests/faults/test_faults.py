import pytest

from pipeline.kafka.broker.settings import free_port
from tests.faults.fleet import FAULTS
from tests.faults.harness import run, shuffled_faults
from tests.kafka_support import own_broker

pytestmark = [pytest.mark.kafka, pytest.mark.xdist_group("faults"), pytest.mark.timeout(420)]


@pytest.fixture(scope="module")
def victim(tmp_path_factory):
    """Not the run's broker, since this one gets killed."""
    with own_broker(free_port(), tmp_path_factory.mktemp("kafka")) as broker:
        yield broker


@pytest.mark.parametrize(("seed", "attack"), [(1, None), (2, "blind")])
def test_every_record_is_decided_exactly_once_under_every_fault(victim, seed, attack):
    outcome = run(victim, shuffled_faults(len(FAULTS), seed), seed, attack)
    assert outcome.differences == []
    assert outcome.records >= 200_000
    assert outcome.aborted > 0
    assert outcome.alerts > 1000


def test_the_harness_notices_broken_recovery(victim):
    outcome = run(victim, ["remove_worker"], seed=3, records=1, rig="forget-state")
    assert {"decisions", "alerts"} <= {line.partition(":")[0] for line in outcome.differences}
