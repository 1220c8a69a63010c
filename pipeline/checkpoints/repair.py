"""What an operator may do to the checkpoints: look, start anew, or skip input that is lost."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import UTC, datetime

from msgspec.structs import replace

from pipeline.checkpoints import format as format_
from pipeline.checkpoints.format import Checkpoint, Place
from pipeline.checkpoints.recovery import CHOOSE, Inspector, Loss, Standing, open_inspector
from pipeline.kafka import clients
from pipeline.kafka.outbox import Outbox
from pipeline.stages.stage import Status
from pipeline.topics import setup, wire
from pipeline.topics.deployment import Deployment, Topic
from pipeline.topics.refusal import RefusedError
from pipeline.topics.roles import RED, TESTER, Role
from pipeline.topics.transactions import Writer
from producers.base.errors import BluewatchError

ROLES = (TESTER, RED)
FEED = Topic.OBSERVATIONS

Standings = dict[Role, dict[int, Standing]]


class Checkpoints:
    """The checkpoints of one deployment."""

    def __init__(self, inspector: Inspector, partitions: int) -> None:
        self._inspector = inspector
        self._deployment = inspector.deployment
        self._admin, self._log = inspector.admin, inspector.log
        self.partitions = range(partitions)

    async def show(self) -> list[dict[str, object]]:
        """One row for each stage and partition that has run, or been reset."""
        return [
            {"stage": role.name, "partition": partition, **_describe(standing)}
            for role, standings in (await self._look()).items()
            for partition, standing in standings.items()
            if standing != Standing()
        ]

    async def require_idle(self) -> None:
        for role in ROLES:
            if members := await self._admin.members(self._deployment.group(role.name)):
                raise RefusedError(
                    f"{members} worker(s) of {self._deployment.prefix} are running. Stop them "
                    "first; one that was killed counts until its session times out, within 20 s."
                )

    async def reset(self, origin: str, partitions: int | None) -> dict[int, int]:
        """Replace every checkpoint by a mark. Returns where in the feed the new testers start."""
        present, wanted = len(self.partitions), partitions or len(self.partitions)
        if wanted < present:
            raise RefusedError(setup.wrong_partitions(self._deployment, present, wanted))
        async with self._fenced() as (writer, standings):
            delivered = await self._edge(Topic.DELIVERED, "end")
            if origin in ("start", "end"):
                places = await self._edge(FEED, origin)
            else:
                places = await self._read_so_far(standings)
                places |= await self._beyond(await self._inspector.losses(FEED, places), None)
            if origin == "undecided":
                await self._require_tested(standings[TESTER], delivered)
            # Only now that nothing can refuse: partitions cannot be taken away again.
            await setup.provide(self._admin, self._deployment, wanted)
            await writer.producer.client.force_metadata_update()
            run = 1 + max(s.run for role in ROLES for s in standings[role].values())
            starts = {FEED: places, Topic.DELIVERED: delivered}
            marks = [
                Checkpoint(p, {topic: at.get(p, Place(0)) for topic, at in starts.items()}, run=run)
                for p in range(wanted)
            ]
            # In one transaction: some partitions reset and others not would overspend the budget.
            outputs = [_record(role, mark) for role in ROLES for mark in marks]
            outputs += [
                (Topic.WATCHLIST, p, [wire.watchlist(p, run, Status())]) for p in range(wanted)
            ]
            await writer.commit(outputs, {})
        return {mark.partition: mark.places[FEED].offset for mark in marks}

    async def losses(self) -> dict[int, Loss]:
        return await self._inspector.losses(FEED, _feed_places(await self._look()))

    async def skip(self, origin: str | None) -> None:
        async with self._fenced() as (writer, standings):
            losses = await self._inspector.losses(FEED, _feed_places(standings))
            moved = [
                _record(role, replace(found, places=found.places | {FEED: place}))
                for p, place in (await self._beyond(losses, origin)).items()
                for role in ROLES
                if (found := standings[role][p].checkpoint) and FEED in found.places
            ]
            await writer.commit(moved, {})

    async def _look(self) -> Standings:
        """Looking creates nothing, so a topic may be missing."""
        standings = {}
        for role in ROLES:
            names = [self._deployment.topic(t) for t in (role.checkpoints, *role.outputs)]
            found = await self._admin.topics(names)
            whole = {name for name in found if found[name].partitions >= len(self.partitions)}
            if missing := [name for name in names if name not in whole]:
                problem = f"{missing[0]} is missing, or has fewer partitions than the feed."
                standings[role] = dict.fromkeys(self.partitions, Standing(problem=problem))
            else:
                standings[role] = await self._inspector.standings(
                    role, self.partitions, fenced=False
                )
        return standings

    @asynccontextmanager
    async def _fenced(self) -> AsyncIterator[tuple[Writer, Standings]]:
        """Shut out frozen workers too, which have left their group but could still wake."""
        await self.require_idle()
        await setup.provide(self._admin, self._deployment, len(self.partitions))
        writers = [
            Writer(self._deployment, role, partition, setup.MAX_BATCH_BYTES)
            for role in ROLES
            for partition in self.partitions
        ]
        try:
            for writer in writers:
                await writer.fence()
            inspect = self._inspector.standings
            standings = {role: await inspect(role, self.partitions, fenced=True) for role in ROLES}
            await self.require_idle()
            yield writers[0], standings
        finally:
            await clients.close(*(writer.producer for writer in writers))

    async def _edge(self, topic: Topic, edge: str) -> dict[int, Place]:
        look_up = self._log.ends if edge == "end" else self._log.starts
        offsets = await look_up(self._deployment.topic(topic), self.partitions)
        return {partition: Place(offset) for partition, offset in offsets.items()}

    async def _beyond(self, losses: dict[int, Loss], origin: str | None) -> dict[int, Place]:
        """Where the partitions that have lost input go on. It is never guessed."""
        for loss in losses.values():
            if not (loss.expired or origin):
                raise RefusedError(f"{loss.message} Choose {CHOOSE}.")
        edges = await self._edge(FEED, origin or "start")
        return {partition: edges[partition] for partition in losses}

    async def _read_so_far(self, standings: Standings) -> dict[int, Place]:
        """By the checkpoints or, where they cannot tell, the group offsets committed with them."""
        places, starts = _feed_places(standings), await self._edge(FEED, "start")
        groups = [await self._inspector.group_offsets(role, FEED) for role in ROLES]
        for p in set(self.partitions) - set(places):
            if committed := [offsets[p] for offsets in groups if p in offsets]:
                places[p] = Place(max(committed))
            elif all(standings[role][p] == Standing() for role in ROLES):
                places[p] = starts[p]
            else:
                raise RefusedError(
                    f"Nothing tells how far partition {p} was read. Choose {CHOOSE}."
                )
        return places

    async def _require_tested(self, tester: dict[int, Standing], ends: dict[int, Place]) -> None:
        starts = await self._edge(Topic.DELIVERED, "start")
        read = await self._inspector.group_offsets(TESTER, Topic.DELIVERED)
        for p, standing in tester.items():
            if found := standing.checkpoint:
                read[p] = found.places.get(Topic.DELIVERED, ends[p]).offset
        spans = {p: range(max(read.get(p, 0), starts[p].offset), ends[p].offset) for p in ends}
        unread = self._log.scan(self._deployment.topic(Topic.DELIVERED), spans)
        if waiting := sum([len(records) async for _, records in unread]):
            raise RefusedError(
                f"{waiting:,} records that Red delivered are not tested yet. Run the worker as "
                "before until it has caught up, or give them up with --from unread."
            )


@asynccontextmanager
async def open_checkpoints(deployment: Deployment) -> AsyncIterator[Checkpoints]:
    async with open_inspector(deployment) as inspector:
        partitions = await setup.feed_partitions(inspector.admin, deployment)
        if partitions is None:
            raise BluewatchError(
                f"There is no topic {deployment.topic(FEED)} on {deployment.connection.broker}. "
                "Check --prefix."
            )
        yield Checkpoints(inspector, partitions)


def _feed_places(standings: Standings) -> dict[int, Place]:
    """From the checkpoint of whichever stage read the feed last, where that is known."""
    places = {}
    for partition, standing in standings[TESTER].items():
        tester, red = standing.checkpoint, standings[RED][partition].checkpoint
        if tester and tester.settings and not tester.settings.red:
            places[partition] = tester.places[FEED]
        elif red and (red.settings or tester):  # Red's mark alone may predate the tester's run
            places[partition] = red.places[FEED]
    return places


def _record(role: Role, checkpoint: Checkpoint) -> tuple[Topic, int, list[Outbox]]:
    return role.checkpoints, checkpoint.partition, [format_.outbox(checkpoint)]


def _describe(standing: Standing) -> dict[str, object]:
    found = standing.checkpoint
    if found is None:
        return {"problem": standing.problem}
    written = datetime.fromtimestamp((standing.written_ms or 0) / 1000, UTC)
    return {
        "run": found.run,
        "written": written.isoformat(timespec="seconds"),
        "offset": next(iter(found.places.values())).offset,
        "settings": found.settings and found.settings.options(),
        **found.figures,
    }
