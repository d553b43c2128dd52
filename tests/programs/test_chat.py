"""The chat room on one stage."""

import os
import signal

from running import connect, serving, settle

from tools.setup.paths import BUILD

CHAT = BUILD / "examples" / "chat"
QUESTION = b"* what is your name?\n"


def expect(client, text):
    assert client.take(len(text)) == text


def join(script, name, others=(), small_buffer=False):
    client = connect(script, small_buffer=small_buffer)
    expect(client, QUESTION)
    client.send(name + b"\r\n")
    expect(client, b"* welcome, %s\n" % name)
    for other in others:
        expect(other, b"* %s has joined\n" % name)
    return client


def test_a_line_reaches_every_other_member_as_harmless_text(stage):
    with serving(CHAT, stage, "--threads", 3) as script:
        members = []
        for name in (b"ann", b"bo", "Zoë".encode(), b"di"):
            members.append(join(script, name, members))
        ann, *others = members
        ann.send("\n h\x1b[2Ji\rbo: é\u009b \r\n".encode())
        ann.close()
        for other in others:
            expect(other, "ann: h?[2Ji?bo: é?\n* ann has left\n".encode())


def test_bad_input_is_answered_with_its_cause(stage):
    with serving(CHAT, stage) as script:
        ann = join(script, b"ann")
        second = connect(script, b"ann\nPOST / HTTP/1.1\r\nbo\nhello\n")
        assert second.rest() == (
            QUESTION
            + b"* that name is taken; give another\n* a name is one word, of 32 bytes at most\n"
        )
        ann.send(b"x" * 1025)
        assert ann.rest() == b"* a line may have 1,024 bytes at most\n"


def test_a_member_who_does_not_read_misses_lines_and_delays_nobody(stage):
    with serving(CHAT, stage) as script:
        slow = join(script, b"slow", small_buffer=True)
        talker = join(script, b"talker", [slow])
        line, count = b"x" * 1000 + b"\n", 8000
        talker.deliver(line * count)
        settle(script)
        reader = join(script, b"reader")
        talker.send(b"done\n")
        expect(reader, b"talker: done\n")
        got = 0
        while (start := slow.take(8)) == b"talker: ":
            got += slow.take(len(line)) == line
        assert start + slow.take(4) == b"* you missed" and 0 < got < count


def test_members_are_told_of_a_shutdown(stage):
    with serving(CHAT, stage, stop=False) as script:
        ann = join(script, b"ann")
        settle(script)
        os.kill(script.server.process.pid, signal.SIGTERM)
        assert ann.rest() == b"* the server is stopping\n"
