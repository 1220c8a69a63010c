"""Reading a recording into plain lists."""

from types import SimpleNamespace

from producers.observation.columns import to_list
from producers.recording import ReadOptions, read_recording


def gather(batches):
    found = SimpleNamespace(p=[], truth=[], vessel_id=[], time=[], id=[], invalid=[])
    for batch in batches:
        found.p += batch.p_value.tolist()
        found.truth += batch.truth.tolist()
        found.invalid += [(row.line, row.reason) for row in batch.invalid]
        for field in ("vessel_id", "time", "id"):
            getattr(found, field).extend(to_list(getattr(batch, field)))
    found.lines = [line for line, _ in found.invalid]
    return found


def read(path, **options):
    return gather(read_recording(str(path), ReadOptions(**options)))
