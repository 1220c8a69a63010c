"""A calibration on disk."""

from pathlib import Path
from typing import Annotated, Any, BinaryIO

import msgspec
import numpy as np
import pyarrow as pa

from producers.ais import draws
from producers.ais.calibration import Calibration, Sample
from producers.ais.detector import ANY_CLASS, CLASSES
from producers.ais.windows import Windowing
from producers.base.envelope import Format, UnreadableError
from producers.base.errors import BluewatchError
from producers.observation.columns import to_numpy

_Positive = Annotated[int, msgspec.Meta(gt=0, lt=2**31)]
_SCORE, _VESSEL = np.dtype("<f8"), np.dtype("<u4")
_STARTS = (b"ARROW1", b"\x84\xa4kind")


class _Sample(msgspec.Struct):
    """The oldest window first."""

    scores: bytes
    vessels: bytes
    kinds: bytes


class _Saved(msgspec.Struct):
    window_seconds: _Positive
    min_fixes: _Positive
    samples: dict[str, _Sample]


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
    scores = to_numpy(batch["score"], _SCORE)
    if not (len(scores) and (scores[1:] >= scores[:-1]).all()):  # it has no checksum
        raise ValueError("its scores are missing or out of order")
    columns = {"scores": scores, "vessels": to_numpy(batch["vessel"], _VESSEL)}
    return msgspec.json.decode(settings, type=dict) | columns


def _from_format_1(body: Any) -> Any:
    """It had one score, in rising order and without classes. Since the first windows are the
    first to be forgotten, they are shuffled."""
    order = np.argsort(draws.uniform(0, draws.SHUFFLE, np.arange(len(body["scores"]))))
    sample = {name: body[name][order].tobytes() for name in ("scores", "vessels")}
    sample["kinds"] = np.full(len(order), ANY_CLASS, np.int8).tobytes()
    return {**body, "samples": {body["score"]: sample}}


FORMAT = Format("calibration", _Saved, [_from_format_1], (_STARTS[0], _read_format_1))


def is_saved(path: str) -> bool:
    if not Path(path).is_file():
        return False
    with Path(path).open("rb") as file:
        return file.read(8).startswith(_STARTS)


def save(calibration: Calibration, file: BinaryIO) -> None:
    windowing = calibration.windowing
    samples = {
        name: _Sample(
            scores.astype(_SCORE).tobytes(), vessels.astype(_VESSEL).tobytes(), kinds.tobytes()
        )
        for name, (scores, vessels, kinds) in calibration.samples.items()
    }
    file.write(FORMAT.seal(_Saved(windowing.seconds, windowing.min_fixes, samples)))


def load(path: str) -> Calibration:
    try:
        saved = FORMAT.open(Path(path).read_bytes())
        samples = {name: _unpacked(sample) for name, sample in saved.samples.items()}
    except UnreadableError as error:
        raise BluewatchError(f"{path} {error}. ais-calibrate builds a new one.") from error
    return Calibration(Windowing(saved.window_seconds, saved.min_fixes), samples)


def _unpacked(sample: _Sample) -> Sample:
    kinds = np.frombuffer(sample.kinds, np.int8)
    sizes = len(kinds) * _SCORE.itemsize, len(kinds) * _VESSEL.itemsize
    known = ((kinds >= ANY_CLASS) & (kinds < CLASSES)).all()
    if not (known and sizes == (len(sample.scores), len(sample.vessels))):
        raise UnreadableError("is damaged (its columns do not agree)")
    vessels = np.frombuffer(sample.vessels, _VESSEL).astype(np.int64)
    return Sample(np.frombuffer(sample.scores, _SCORE), vessels, kinds)
