"""A calibration on disk."""

from pathlib import Path
from typing import Annotated, Any, BinaryIO

import msgspec
import numpy as np
import pyarrow as pa

from producers.ais.calibration import Calibration
from producers.ais.windows import Windowing
from producers.base.envelope import Format, UnreadableError
from producers.base.errors import BluewatchError
from producers.observation.columns import to_numpy

_Positive = Annotated[int, msgspec.Meta(gt=0, lt=2**31)]
_SCORE, _VESSEL = np.dtype("<f8"), np.dtype("<u4")
_STARTS = (b"ARROW1", b"\x84\xa4kind")


class _Saved(msgspec.Struct):
    score: str
    window_seconds: _Positive
    min_fixes: _Positive
    scores: bytes
    """In rising order."""
    vessels: bytes


def _read_format_1(data: bytes) -> Any:
    """An Arrow file of scores and vessels, with its settings as metadata."""
    try:
        batch = pa.ipc.open_file(data).get_batch(0)
        batch.validate(full=True)
    except (pa.ArrowException, OSError) as error:
        raise ValueError(error) from error
    settings = (batch.schema.metadata or {}).get(b"bluewatch.calibration")
    if not settings or batch.schema != pa.schema({"score": pa.float64(), "vessel": pa.uint32()}):
        raise ValueError("it is not a calibration")
    return msgspec.json.decode(settings, type=dict) | {
        "scores": to_numpy(batch["score"], _SCORE).tobytes(),
        "vessels": to_numpy(batch["vessel"], _VESSEL).tobytes(),
    }


FORMAT = Format("calibration", _Saved, [lambda body: body], (_STARTS[0], _read_format_1))


def is_saved(path: str) -> bool:
    if not Path(path).is_file():
        return False
    with Path(path).open("rb") as file:
        return file.read(8).startswith(_STARTS)


def save(calibration: Calibration, file: BinaryIO) -> None:
    windowing = calibration.windowing
    scores, vessels = calibration.scores.astype(_SCORE), calibration.vessels.astype(_VESSEL)
    settings = calibration.score_name, windowing.seconds, windowing.min_fixes
    file.write(FORMAT.seal(_Saved(*settings, scores.tobytes(), vessels.tobytes())))


def load(path: str) -> Calibration:
    try:
        saved = FORMAT.open(Path(path).read_bytes())
        count = len(saved.scores) // _SCORE.itemsize
        scores = np.frombuffer(saved.scores, _SCORE, count)
        rising = (scores[1:] >= scores[:-1]).all()
        if not (count and rising and len(saved.vessels) == count * _VESSEL.itemsize):
            raise UnreadableError("is damaged (its scores are missing or out of order)")
    except UnreadableError as error:
        raise BluewatchError(f"{path} {error}. ais-calibrate builds a new one.") from error
    vessels = np.frombuffer(saved.vessels, _VESSEL).astype(np.int64)
    windowing = Windowing(saved.window_seconds, saved.min_fixes)
    return Calibration(saved.score, windowing, scores, vessels)
