"""Array types, and the codes of the truth column."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]
Bytes = NDArray[np.uint8]
Codes = NDArray[np.int8]

ALTERNATIVE = 1
NULL = 0
UNKNOWN = -1
