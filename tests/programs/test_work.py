"""The example of "Under load". The seam's own tests cover the pool on every stage."""

from running import connect, serving

from tools.setup.paths import BUILD

WORK = BUILD / "examples" / "work"


def test_each_line_gets_its_reply_in_order():
    with serving(WORK, "epoll", "--pool", "blocking") as script:
        client = connect(script, b"block 2ms\r\ncompute 1001ms\ncompute 5\ncompute 100us\n")
        client.half_close()
        assert client.rest() == b"done\nerror\nerror\ndone\n"


def test_a_full_queue_refuses_and_then_has_room_again():
    with serving(WORK, "epoll", "--threads", 1, "--pool", "all", "--max-jobs", 1) as script:
        clients = [connect(script, b"block 1000ms\n") for _ in range(2)]
        for client in clients:
            client.half_close()
        assert sorted(client.rest() for client in clients) == [b"busy\n", b"done\n"]
        later = connect(script, b"compute 1us\n")
        later.half_close()
        assert later.rest() == b"done\n"
