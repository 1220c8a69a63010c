"""Where each agent sits among the topics."""

from dataclasses import dataclass, replace

from pipeline.stages.plan import Plan
from pipeline.topics.deployment import Topic


@dataclass(frozen=True)
class Role:
    name: str
    """Of its leg of the chain, its consumer group and its transactional ids."""
    source: Topic
    outputs: tuple[Topic, ...]
    """Records on any of these prove that the agent has run before."""
    checkpoints: Topic


RED = Role("red", Topic.OBSERVATIONS, (Topic.DELIVERED, Topic.CORRUPTIONS), Topic.RED_CHECKPOINTS)
TESTER = Role(
    "tester",
    Topic.OBSERVATIONS,
    (Topic.DECISIONS, Topic.DISCOVERIES, Topic.METRICS),
    Topic.CHECKPOINTS,
)
TESTER_BEHIND_RED = replace(TESTER, source=Topic.DELIVERED)


def roles(plan: Plan) -> tuple[Role, ...]:
    """The tester first."""
    return (TESTER_BEHIND_RED, RED) if plan.attack else (TESTER,)
