import socket
import sys
from datetime import timedelta

import pytest

from spanwatch_edge.budget import DailyBudget
from spanwatch_edge.traffic import wire_bytes


def test_budget_outlasts_a_restart_and_a_jumping_clock_and_renews_daily(spool, clock):
    assert DailyBudget(spool, clock, 1000).left_bytes(600) == 400
    budget = DailyBudget(spool, clock, 1000)
    assert budget.left_bytes(100) == 300
    clock.wall_time += timedelta(days=400)
    assert budget.left_bytes(100) == 300
    clock.seconds += 86_401
    assert budget.left_bytes(100) == 1000


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux counts a socket's packets")
def test_bytes_are_counted_both_ways_with_headers():
    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        socket.create_connection(server.getsockname()) as near,
        server.accept()[0] as far,
    ):
        near.sendall(bytes(5000))
        far.sendall(far.recv(3000, socket.MSG_WAITALL))
        near.recv(3000, socket.MSG_WAITALL)
        counted = wire_bytes(near)
    if counted is None:
        pytest.skip("an emulator hides the socket's counters")
    assert 8000 + 4 * 52 < counted < 9000
