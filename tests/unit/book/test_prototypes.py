"""The prototypes and structures in the chapters agree with the system's headers."""

import re
import subprocess

import pytest

from tools.setup.paths import DOCS

# Other releases of the libraries differ in details, so only CI's Debian 12 is asked.
pytestmark = pytest.mark.slow("book")
BLOCKS = [
    pytest.param(block, id=f"{page.stem}-{number}")
    for page in sorted(DOCS.rglob("*.md"))
    for number, block in enumerate(re.findall(r"^```c\n(.*?)^```", page.read_text(), re.M | re.S))
]


def faults(block):
    """C refuses a second declaration that differs. A structure may be shown in part."""

    def same_types(struct):
        return "".join(
            f"_Static_assert(__builtin_types_compatible_p("
            f"typeof(((struct {struct[1]} *)0)->{name}), {kind}));\n"
            for kind, name in re.findall(r"(\w[\w ]*? \**)(\w+);", struct[2])
        )

    code = re.sub(r"struct (\w+) \{(.*?)\};", same_types, re.sub("//.*", "", block), flags=re.S)
    code = re.sub(r"^\w[\w ]* \*?(\w+)\(", r"void *known_\1 = \1;\n\g<0>", code, flags=re.M)
    command = ["gcc", "-std=gnu2x", "-D_GNU_SOURCE", "-fsyntax-only", "-Werror", "-xc", "-"]
    return subprocess.run(command, input=code, capture_output=True, text=True).stderr


@pytest.mark.parametrize("block", BLOCKS)
def test_a_block_agrees_with_the_headers(block):
    assert faults(block) == ""


@pytest.mark.parametrize(
    "wrong",
    [
        "int poll(struct pollfd *list, int count, int timeout);",
        "int pol(void);",
        "struct pollfd {\n  int events;\n};",
        "struct pollfd {\n  short event;\n};",
    ],
)
def test_a_wrong_block_is_noticed(wrong):
    assert "error" in faults(f"#include <poll.h>\n{wrong}\n")
