"""The README.md of a student's folder, and the section that ends every handout."""

import posixpath
import re
import textwrap

from tools.lab.catalog import Lab
from tools.setup.paths import ROOT

COMMANDS = """\
Run these in your folder:

```sh
./check                                 # every checkpoint, up to the first that fails
./check --pack                          # writes {name}-hand-in.zip, which you hand in
{build}```
"""
BUILD = """\
cmake -B build && cmake --build build   # your own optimised build, in build/bin/
"""
YOURS = """\
These files are graded, with any C++ files that you add:

{files}
You may add functions, members and includes. Keep the declarations that the tests call.
"""
HUNT_CHECK = """\
Run `./check` in this folder. It takes your changes to these files, and names the fault once its
tests pass:

{files}"""
ALL_YOURS = """\
Your whole folder is graded, except `build/`, `grader/`, compiled programs and files above 1 MiB.

There is no network then, so a library must be in your folder. Use `go mod vendor`, `cargo vendor`
or `npm install`, let `pip` install into a `venv/` there, or copy a jar into `vendor/`. These
folders may hold any files, and 200 MiB in all.
"""


def readme(lab: Lab) -> str:
    if not lab.bug:
        return _book_handout(lab).rstrip() + "\n"
    return f"{_hunt_handout(lab)}## Checking\n\n{HUNT_CHECK.format(files=_listed(lab))}"


def handing_in(lab: Lab) -> str:
    graded = ALL_YOURS if lab.is_own else YOURS.format(files=_listed(lab))
    return f"{graded}\n{COMMANDS.format(name=lab.name, build='' if lab.is_own else BUILD)}"


def _listed(lab: Lab) -> str:
    return "".join(f"- `{name}`\n" for name in lab.files)


def _book_handout(lab: Lab) -> str:
    def relink(link: re.Match[str]) -> str:
        page = posixpath.normpath(f"docs/labs/{link[2]}")
        return f"[{link[1]}]({page})" if page in lab.parts else f"{link[1]} (`{page}` in the book)"

    text = (ROOT / "docs" / "labs" / f"{lab.name}.md").read_text("utf-8")
    text = re.sub(r"<!-- .*? -->\n?", "", text)
    return re.sub(r"\[([^\]]+)\]\(([\w./-]+\.md)(#[\w-]+)?\)", relink, text)


def _hunt_handout(lab: Lab) -> str:
    assert lab.bug and lab.stage
    text = f"# Bug hunt: {lab.title}\n\n{textwrap.fill(lab.bug.symptom, 100)}\n\n"
    text += (
        f"This is stage {lab.stage}, with one fault planted. Make it happen, find its cause, and\n"
        "correct it; a few lines are enough. The check shows a test that it fails. To try it by\n"
        f"hand, build this folder and run `build/bin/{lab.stage.target} http` or `broker`.\n\n"
    )
    if lab.source.with_suffix(".py").exists():
        text += (
            "`python3 symptom.py` starts that build and shows the symptom. Read its first line.\n\n"
        )
    for number, hint in enumerate(lab.bug.hints, 1):
        text += f"<details><summary>Hint {number}</summary>\n\n"
        text += f"{textwrap.fill(hint, 100)}\n\n</details>\n\n"
    return text
