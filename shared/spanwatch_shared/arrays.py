"""Names for the array types in signatures."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Gray = NDArray[Any]
"""uint8 pixels, (height, width). OpenCV's stubs lose the dtype, so it is not spelled out."""
Bytes = NDArray[np.uint8]
