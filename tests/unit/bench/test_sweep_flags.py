"""What a user types for `bench load`, and saves in files for it."""

import pytest

from tools.bench.sweep import command, flags
from tools.setup.arguments import Parser
from tools.setup.errors import UsageError


def design(line):
    command.add_arguments(parser := Parser())
    return flags.read(parser.parse(line.split()))


@pytest.mark.parametrize(
    ("line", "values"),
    [
        ("--rate 1k", [1000]),
        ("--rate 2.5K/s, 1000 closed", [0, 1000, 2500]),
        ("--rate 100,200", [100, 200]),
        ("--connections 10,100 --connections 1k", [10, 100, 1000]),
        ("--size 4KiB,1 MB 100", [100, 4096, 1 << 20]),
        ("--share 25%,50 100 %", [25, 50, 100]),
    ],
)
def test_values_as_people_type_them(line, values):
    assert list(design(line).levels.values()) == [values]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--rate 1,500", "thousands or values"),
        ("--rate 100,000", "thousands or values"),
        ("--rate 0", "1 to 1M"),
        ("--rate 1e3", "not '1e3'"),
        ("--share 0.25", "or 100%, and not"),
        ("--size 1GiB", "16MiB"),
        ("--patience 50", "1ms to 10s"),
        ("--rate 1M --seconds 60", "10,000,000 requests"),
        ("--connections 10k --depth 1k", "at once"),
        ("--rate 1 2 3 4 5 --depth 1 2 3 4 --threads 1 2 3 4", "80 cases"),
        ("--depth 2 --patience 1", "--depth must be 1"),
        ("--program key-value", "also needs --request and --reply"),
        ("--request PING --reply PONG", "no file 'PING'"),
    ],
)
def test_bad_values_name_the_cause(line, message):
    with pytest.raises(UsageError, match=message):
        design(line)


@pytest.mark.parametrize("saved", [b"A\nB", b"A\nB\n", b"A\r\nB\r\n", b"\xef\xbb\xbfA\r\nB"])
def test_text_means_the_same_from_any_editor(tmp_path, monkeypatch, saved):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "f").write_bytes(saved)
    assert design("--request f --reply f --line-ends CRLF").files["--reply"] == b"A\r\nB\r\n"
    assert design("--request f --reply f").files["--reply"] == saved.removeprefix(b"\xef\xbb\xbf")
