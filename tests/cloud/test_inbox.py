from spanwatch_cloud.worker.inbox import Inbox, Letter


def test_devices_are_served_in_turn():
    inbox = Inbox(100)
    for device in "aaaabc":
        assert inbox.put(Letter(device, "frame", b"")) is None
    assert "".join(inbox.take(0).device for _ in range(6)) == "abcaaa"
    assert inbox.take(0) is None


def test_flood_is_refused_and_leaves_room_for_others():
    inbox, big = Inbox(100), bytes(500_000)
    taken = sum(inbox.put(Letter(f"loud{n % 40}", "frame", big)) is None for n in range(2000))
    assert taken * len(big) < 80e6
    assert inbox.put(Letter("quiet", "frame", big)) is None


def test_rate_is_limited_after_a_burst():
    now_s = [0.0]
    inbox = Inbox(2, lambda: now_s[0])

    def accepted():
        return sum(inbox.put(Letter("a", "frame", b"")) is None and bool(inbox.take(0)) for _ in range(50))

    assert accepted() == 8
    now_s[0] += 1
    assert accepted() == 2
