import shutil

import pytest

from tools.bench import results
from tools.book import diagrams, excerpts, figures, timelines
from tools.book.expand import Block, Html, expand
from tools.setup.errors import LadderError
from tools.watch.trace import model

DIRECTIVES = {
    "word": lambda text, *, times="1": text * int(times),
    "block": lambda: Block("one\ntwo"),
    "html": lambda: Html("<b>*</b>"),
}

SOURCE = """\
#include <x>
namespace stage07 {
namespace {

// Why it is so.
template <typename T>
int
helper(T) {
  return '}';  // }
}

struct Hidden {
  void act() {}
};

}  // namespace

/// Serves.
class Server {
 public:
  Server() : options_{1},
             more_{2} {
    start();
  }
  /// Sends bytes.
  void send(char* bytes,
            int count);
  void send(iovec* pieces);
  void act();
};

}  // namespace stage07
"""


def test_directives_are_replaced_but_not_in_code():
    code = "`{{ word a }}`\n\n```cpp\nint a{{1}};\n```\n"
    page = expand(f"{code}x {{{{ word 'a b'\r\n times=2 }}}} y", DIRECTIVES)
    assert (page.markdown, page.errors) == (f"{code}x a ba b y", [])


def test_a_block_keeps_its_indent_and_html_is_held_back():
    page = expand("    {{ block }}\n{{ html }}", DIRECTIVES)
    assert "\n    one\n    two\n" in page.markdown
    assert "<b>" not in page.markdown
    assert page.restore(f"<p>{page.markdown.split()[-1]}</p>") == "<b>*</b>"


@pytest.mark.parametrize(
    "text",
    ["{{ nope }}", "{{ word }}", "{{ word a b=c }}", "{{ word 'a }}", "a {{ block }}", "{{ x"],
)
def test_a_bad_directive_is_an_error_with_its_line(text):
    assert [error[:3] for error in expand(f"title\n\n{text}\n", DIRECTIVES).errors] == ["3: "]


@pytest.fixture
def excerpt(tmp_path, monkeypatch):
    if not shutil.which("doxygen"):
        pytest.skip("doxygen is not installed; ./ladder docs installs it")
    root = tmp_path / "my book"
    root.mkdir()
    (root / "server.cpp").write_text(SOURCE, newline="\r\n")
    monkeypatch.setattr(excerpts, "ROOT", root)
    return lambda *symbols, **options: excerpts.excerpt("server.cpp", *symbols, **options)


@pytest.mark.parametrize(
    ("symbol", "first", "last", "count"),
    [
        ("helper", "// Why it is so.", "}", 6),
        ("Hidden", "struct Hidden {", "};", 3),
        ("Hidden::act", "void act() {}", "void act() {}", 1),
        ("stage07::Server", "/// Serves.", "};", 13),
        ("Server::Server", "Server() : options_{1},", "}", 4),
        ("send(char)", "/// Sends bytes.", "          int count);", 3),
        ("send", "/// Sends bytes.", "void send(iovec* pieces);", 5),
    ],
)
def test_an_excerpt_is_the_whole_symbol_with_its_comment(excerpt, symbol, first, last, count):
    fence, *lines, _ = excerpt(symbol).splitlines()
    assert 'title="server.cpp#L' in fence
    assert (lines[0], lines[-1], len(lines)) == (first, last, count)


def test_a_missing_or_ambiguous_symbol_or_mark_fails(excerpt):
    assert 'hl_lines="5"' in excerpt("helper", mark="return")
    with pytest.raises(LadderError, match="no line has"):
        excerpt("helper", mark="absent")
    with pytest.raises(LadderError, match=r"has no elper.*helper"):
        excerpt("elper")
    with pytest.raises(LadderError, match="could be"):
        excerpt("act")


@pytest.mark.parametrize("directive", [excerpts.whole_file, excerpts.checked_path])
def test_a_missing_file_fails(directive):
    with pytest.raises(LadderError, match="no file"):
        directive("docs/examples/absent.cpp")


def test_help_is_the_programs_own():
    assert "usage: ./ladder diff" in excerpts.program_help("ladder", "diff")
    with pytest.raises(LadderError):
        excerpts.program_help("ladder", "absent")


@pytest.fixture
def diagram(tmp_path, monkeypatch):
    monkeypatch.setattr(diagrams, "DOCS", tmp_path)
    (tmp_path / "diagrams").mkdir()

    def draw(name, text):
        (tmp_path / "diagrams" / name).write_text(text)
        return diagrams.diagram(name, "a < b")

    return draw


def test_a_diagram_has_its_own_ids_and_only_the_themes_colours(diagram):
    svg = '<svg viewBox="0 0 100 50"><g id="a" fill="blue" clip-path="url(#a)"/></svg>'
    html = diagram("one.svg", svg)
    assert 'id="one-a"' in html and "url(#one-a)" in html and "a &lt; b" in html
    with pytest.raises(LadderError, match="#123 would not follow"):
        diagram("two.svg", svg.replace("blue", "#123"))


@pytest.mark.skipif(not shutil.which("dot"), reason="graphviz is not installed")
def test_graphviz_draws_or_says_why_not(diagram):
    assert ">kernel</text>" in diagram("a.dot", "digraph { user -> kernel }")
    with pytest.raises(LadderError, match="syntax error"):
        diagram("b.dot", "digraph { -> }")


def test_a_timeline_has_a_row_for_each_event():
    trace = model.load(model.recorded_path("02-thread-pool", "http"))
    assert timelines.timeline("pool").count("<li ") == len(trace.events)
    with pytest.raises(LadderError):
        timelines.timeline("pool", "ftp")


@pytest.fixture
def reference(tmp_path, monkeypatch):
    cells = [
        results.Cell(name, {"file": "4K", "clients": clients}, {"cpu_us": [cost * clients] * 3})
        for name, cost in (("03-epoll", 10), ("nginx", 20))
        for clients in (1, 8)
    ]
    run = results.Results({"http": results.SuiteResults("http", commit="abc123", cells=cells)})
    monkeypatch.setattr(results, "REFERENCE", tmp_path / "results.json")
    results.REFERENCE.write_text(results.to_json(run))


def test_a_case_that_the_scoreboard_has_gives_only_ratios(tmp_path, monkeypatch):
    cells = [
        results.Cell(name, {"load": "wrk", "file": file}, {"cpu_us": [cost] * 3})
        for name, cost in [("03-epoll", 1.0), ("nginx", 2.0)]
        for file in ("4K", "25K")
    ]
    run = results.Results({"keepalive": results.SuiteResults("keepalive", cells=cells)})
    monkeypatch.setattr(results, "REFERENCE", tmp_path / "repeated.json")
    results.REFERENCE.write_text(results.to_json(run))
    assert figures.figure("keepalive", "cpu_us", "nginx", file="25K") == "2.00&nbsp;µs"
    assert "0.50x" in figures.table("keepalive", "cpu_us", across="file", against="nginx")
    for directive in (figures.figure, figures.table, figures.chart):
        with pytest.raises(LadderError, match="only ratios"):
            directive("keepalive", "cpu_us", "nginx", file="4K")


def test_a_claim_is_judged_from_the_rates(tmp_path, monkeypatch):
    rates = {"01-a": (10, 10, 90), "02-b": (20, 10, 90), "03-c": (40, 5, 90)}
    cells = [
        results.Cell(name, {"clients": clients}, {"rate": [rate] * 3, "load_bound": [rate // 90]})
        for name, each in rates.items()
        for clients, rate in zip((1, 8, 64), each, strict=True)
    ]
    run = results.Results({"http": results.SuiteResults("http", cells=cells)})
    monkeypatch.setattr(results, "REFERENCE", tmp_path / "claims.json")
    results.REFERENCE.write_text(results.to_json(run))
    assert [figures.rising("http", *rates, clients=count) for count in ("1", "8", "64")] == [
        "it holds. The steps are: to 02, 2.00x; to 03, 2.00x",
        "it does not hold. The steps are: to 02, tie (1.00x); to 03, 0.50x",
        "these figures cannot tell, because ab was the limit",
    ]
    assert figures.leading("http", "03-c", "02-b") == (
        "is ahead at `-c` 1; behind at `-c` 8; limited by ab at `-c` 64"
    )


def test_figures_come_from_the_results(reference):
    assert figures.figure("http", "cpu_us", "nginx", clients="8") == "160&nbsp;µs"
    assert figures.ratio("http", "cpu_us", "03-epoll", "nginx", clients="8") == "0.50x"
    assert figures.ratio("http", "cpu_us", "nginx", "nginx", clients="8/1") == "8.00x"
    assert "| nginx | 20.0 ±0% | 160 ±0% |" in figures.table("http", "cpu_us", across="clients")
    assert "03-epoll</text>" in figures.chart("http", "cpu_us", clients="1")
    assert "abc123" in figures.machine("http")
    for drawn in (figures.table, figures.chart):
        caption = "at commit abc123 by ./ladder bench http --peers nginx"
        assert caption in drawn("http", "cpu_us", clients="1")


@pytest.mark.parametrize(
    "text",
    [
        "figure cold cpu_us nginx clients=8",
        "figure http rate nginx clients=8",
        "figure http cpu_us h2o clients=8",
        "figure http cpu_us nginx clients=9",
        "figure http cpu_us nginx",
        "ratio http cpu_us 03-epoll nginx clients=8 expect=more,tie",
        "table http cpu_us,rate clients=8",
        "table http cpu_us clients=8 against=h2o",
        "chart http cpu_us across=threads",
    ],
)
def test_a_missing_figure_fails(reference, text):
    directives = {name: getattr(figures, name) for name in ("figure", "ratio", "table", "chart")}
    assert len(expand(f"{{{{ {text} }}}}", directives).errors) == 1
