from contextlib import closing

import pytest

from spanwatch_edge.spool import Spool
from tests.support.edge import FakeClock


@pytest.fixture
def clock():
    return FakeClock()


@pytest.fixture
def spool(tmp_path):
    with closing(Spool(tmp_path / "spool", 1e9)) as opened:
        yield opened
