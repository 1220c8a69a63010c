"""One observation, as it travels in JSON."""

from typing import Annotated, Literal

import msgspec

Probability = Annotated[float, msgspec.Meta(ge=0, le=1)]
Label = str | int | float | None
Truth = bool | Literal[0, 1] | None


class Observation(msgspec.Struct, omit_defaults=True, gc=False):
    """A p-value and what it is about. `truth` (true = alternative) exists only in exercises."""

    p_value: Probability
    vessel_id: Label = None
    time: Label = None
    id: Label = None
    truth: Truth = None
