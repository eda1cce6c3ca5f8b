import msgspec
import pytest

from spanwatch_cloud.store.preferences import Preferences, tile_origin
from spanwatch_shared.errors import SpanwatchError
from spanwatch_shared.validation import plain_errors


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ({"silent_after_h": None}, "the silent after h must be a number"),
        ({"limits": {"reinforced": [0.3, 500]}}, "the limits: reinforced must be at most 100"),
        ({"limits": {"reinforced": [0.3, 0.1]}}, "the limit of state 3 must be above that of state 2"),
        ({"units": "ell"}, "the units cannot be 'ell'"),
        ({"map_credit": 300 * "a"}, "the map credit must have at most 200 characters"),
    ],
)
def test_refused_value_is_explained_without_types(given, said):
    with pytest.raises(SpanwatchError, match=f"^{said}$"), plain_errors():
        msgspec.convert(given, Preferences)


@pytest.mark.parametrize(
    ("address", "origin"),
    [
        ("https://maps.example.org:8443/a/{z}/{x}/{y}.png?key=1", "https://maps.example.org:8443"),
        ("http://{s}.example.org/{z}/{x}/{-y}{r}.png", "http://*.example.org"),
        ("https://example.org/{z}/{x}.png", None),
        ("https://example.org/{z}/{x}/{y}/{style}", None),
        ("https://a; script-src */{z}/{x}/{y}", None),
        ("javascript:{z}{x}{y}", None),
    ],
)
def test_only_a_tile_servers_origin_reaches_the_pages_policy(address, origin):
    assert tile_origin(address) == origin
