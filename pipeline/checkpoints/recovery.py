"""Finding where each partition stands, and whether it is safe to go on from there."""

from collections.abc import AsyncIterator, Collection, Iterable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass

import msgspec

from pipeline.checkpoints import journal
from pipeline.checkpoints.format import FORMAT, Checkpoint, Place, Settings, witness
from pipeline.kafka.admin import Admin, open_admin
from pipeline.kafka.fastpath import Record
from pipeline.kafka.log import Log, open_log
from pipeline.stages.chain import FIRST_RUN, Chain
from pipeline.stages.plan import Plan
from pipeline.topics.deployment import Deployment, Topic
from pipeline.topics.refusal import RefusedError
from pipeline.topics.roles import Role
from producers.base.envelope import UnreadableError

RESET = "run `bluewatch state reset` (the guarantee then starts anew)"
CHOOSE = "--from start (all that the topic holds is tested) or --from end (none of it is)"


@dataclass(frozen=True)
class Standing:
    """One partition of one agent. With no checkpoint and no problem, it has never run."""

    checkpoint: Checkpoint | None = None
    problem: str | None = None
    written_ms: int | None = None
    run: int = FIRST_RUN
    """The newest that its checkpoint or its decisions show."""


class _Decision(msgspec.Struct):
    index: int = 0
    run: int = FIRST_RUN


@dataclass(frozen=True)
class Loss:
    """The input no longer goes on from a checkpoint's place."""

    message: str
    expired: bool
    """All that is left is unread. Otherwise nothing tells which records have been read."""


@dataclass(frozen=True)
class Inspector:
    """With `fenced`, the caller has shut out every other writer, and the answer is final.

    Without it, workers may be running: outputs are read first, and never precede a checkpoint.
    """

    deployment: Deployment
    admin: Admin
    log: Log

    async def resume(
        self, role: Role, settings: Settings, partitions: Collection[int], *, fenced: bool
    ) -> dict[int, Checkpoint]:
        """The checkpoint that each partition goes on from, or `RefusedError` if any must not."""
        standings = await self.standings(role, partitions, fenced=fenced)
        _refuse(standing.problem for standing in standings.values())
        starts = await self.log.starts(self.deployment.topic(role.source), partitions)
        found = {
            p: standing.checkpoint or Checkpoint(p, {role.source: Place(starts[p])})
            for p, standing in standings.items()
        }
        _refuse(self._changed(checkpoint.settings, settings) for checkpoint in found.values())
        places = {p: checkpoint.places[role.source] for p, checkpoint in found.items()}
        losses = await self.losses(role.source, places)
        _refuse(f"{loss.message} {_remedy(role.source, loss)}" for loss in losses.values())
        return found

    async def restore(self, role: Role, plan: Plan, checkpoint: Checkpoint) -> Chain:
        """The stages as they stood. Only while fenced, or the pieces could change meanwhile."""
        topic, partition = self.deployment.topic(role.checkpoints), checkpoint.partition
        keys = set(journal.keys(partition, checkpoint.state))
        pieces = await self.log.by_key(topic, partition, keys) if keys else {}
        chain = Chain(plan, partition, role.name, checkpoint.run)
        try:
            chain.restore(journal.frames(partition, checkpoint.state, pieces))
        except ValueError as error:
            fault = f"cannot be restored ({error})"
            raise RefusedError(_unusable(topic, partition, fault)) from error
        return chain

    async def standings(
        self, role: Role, partitions: Collection[int], *, fenced: bool
    ) -> dict[int, Standing]:
        topic = self.deployment.topic(role.checkpoints)
        traces: dict[int, str] = {}
        if fenced:
            await self.log.settle(topic, partitions)
            committed = await self.group_offsets(role, role.source)
            group = self.deployment.group(role.name)
            traces = {p: f"group {group} has read input" for p in committed if committed[p]}
        for output in map(self.deployment.topic, reversed(role.outputs)):
            ends = await self.log.ends(output, partitions)
            traces |= {p: f"{output} has records" for p in ends if ends[p]}
        records = await self.log.last(topic, partitions)
        decisions = {}
        if fenced and Topic.DECISIONS in role.outputs:
            decisions = await self.log.last(self.deployment.topic(Topic.DECISIONS), partitions)

        standings = {}
        for p in partitions:
            decision = _decision(decisions.get(p))
            try:
                standings[p] = _judge(p, records.get(p), traces.get(p), decision)
            except UnreadableError as error:
                standings[p] = Standing(problem=_unusable(topic, p, error), run=decision.run)
        return standings

    async def group_offsets(self, role: Role, source: Topic) -> dict[int, int]:
        group = self.deployment.group(role.name)
        return await self.admin.group_offsets(group, self.deployment.topic(source))

    async def losses(self, source: Topic, places: Mapping[int, Place]) -> dict[int, Loss]:
        topic = self.deployment.topic(source)
        starts, ends = await self.log.starts(topic, places), await self.log.ends(topic, places)
        doubted = {
            p: place.last
            for p, place in places.items()
            if place.last and starts[p] <= place.last.offset
        }
        spans = {
            p: range(last.offset, min(last.offset + 1, ends[p])) for p, last in doubted.items()
        }
        async for p, [record] in self.log.scan(topic, spans):
            if witness(record) == doubted[p]:
                del doubted[p]
        losses = {}
        for p, place in places.items():
            if p in doubted or place.offset > ends[p]:
                losses[p] = Loss(
                    f"{topic} partition {p} no longer holds what was read from it, up to offset "
                    f"{place.offset}: the topic was recreated or cut short.",
                    expired=False,
                )
            elif place.offset < starts[p]:
                losses[p] = Loss(
                    f"Retention has removed offsets {place.offset} to {starts[p] - 1} of {topic} "
                    f"partition {p} before they were read.",
                    expired=True,
                )
        return losses

    def _changed(self, stored: Settings | None, wanted: Settings) -> str | None:
        if stored is None or stored == wanted:
            return None
        differences = "".join(f"  {line}\n" for line in stored.differences(wanted))
        return (
            f"The settings differ from the checkpoints of {self.deployment.prefix}:\n{differences}"
            f"Start with the checkpoint's settings, or use a new --prefix, or {RESET}."
        )


@asynccontextmanager
async def open_inspector(deployment: Deployment) -> AsyncIterator[Inspector]:
    connection = deployment.connection
    async with open_admin(connection) as admin, open_log(connection) as log:
        yield Inspector(deployment, admin, log)


def _judge(
    partition: int, record: Record | None, trace: str | None, decision: _Decision
) -> Standing:
    if record is None:
        if trace:
            raise UnreadableError(f"is missing, although {trace}")
        return Standing()
    if record.value is None:
        raise UnreadableError("has been deleted by a tombstone")
    found = FORMAT.open(record.value)
    if found.partition != partition:
        raise UnreadableError(f"belongs to partition {found.partition}")
    tests = found.figures.get("tests", 0)
    if found.run < decision.run:
        raise UnreadableError(f"is of run {found.run}, but decisions of run {decision.run} exist")
    if 0 < tests < decision.index:
        raise UnreadableError(f"counts {tests} tests, but decision {decision.index} exists")
    return Standing(found, written_ms=record.timestamp, run=max(found.run, decision.run))


def _decision(record: Record | None) -> _Decision:
    try:
        return msgspec.json.decode((record and record.value) or b"{}", type=_Decision)
    except (ValueError, RecursionError):
        return _Decision()  # someone else's record says nothing of our state


def _unusable(topic: str, partition: int, fault: object) -> str:
    return (
        f"The checkpoint of partition {partition} in {topic} {fault}. Starting afresh would "
        f"spend the budget twice. Restore it or, to give it up, {RESET}."
    )


def _remedy(source: Topic, loss: Loss) -> str:
    if source is Topic.DELIVERED:  # Red's copy of the tester has seen it, so it cannot be skipped
        return f"To accept that, {RESET} with --from unread."
    skip = "To go on with the same state, run `bluewatch state skip`"
    return f"{skip}." if loss.expired else f"{skip} with {CHOOSE}."


def _refuse(problems: Iterable[str | None]) -> None:
    if found := list(dict.fromkeys(filter(None, problems))):
        more = [f"{len(found) - 3} more partitions have problems."] if len(found) > 3 else []
        raise RefusedError("\n".join(found[:3] + more))
