"""Ways to spoil a message or a file."""

import msgspec
from hypothesis import strategies as st

_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**64 - 1) | st.floats() | st.text() | st.binary(),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=4) | st.integers(0, 9), inner),
    max_leaves=6,
)


@st.composite
def damaged(draw, content):
    """Cut short, or with bytes changed, mostly near the start where the structure is."""
    spoilt = bytearray(content)
    for _ in range(draw(st.integers(0, 4))):
        spoilt[draw(st.integers(0, min(200, len(content) - 1)) | st.integers(0, len(content) - 1))] ^= draw(
            st.integers(1, 255)
        )
    return bytes(spoilt[: draw(st.none() | st.integers(0, len(content)))])


@st.composite
def with_a_field_changed(draw, content):
    fields = msgspec.msgpack.decode(content)
    return msgspec.msgpack.encode(fields | {draw(st.sampled_from(sorted(fields))): draw(_VALUES)})
