"""The address from which a reader clones the repository."""

import re
import shlex
import shutil
import subprocess
from urllib.parse import urlsplit

from tools.book.expand import Block
from tools.setup.paths import ROOT

SETTINGS = ROOT / "mkdocs.yml"
UNKNOWN = "git clone URL io-ladder      # URL is the address of this repository"


def clone_commands() -> Block:
    """The Markdown must be the same in every clone, so only the site falls back on git's remote."""
    chosen = _setting()
    return Block(_commands(chosen or public_address(_remote())), _commands(chosen))


def public_address(remote: str) -> str:
    """As a reader without an account would type it. Empty for a folder on this machine."""
    if short_form := re.fullmatch(r"([^/:]+):(?!//)/?(.+)", remote):  # git@host:owner/name.git
        remote = f"ssh://{short_form[1]}/{short_form[2]}"
    parts = urlsplit(remote)
    host = parts.netloc.rpartition("@")[2]  # What comes before it may be a password.
    if parts.scheme == "ssh":
        is_alias = "." not in (parts.hostname or "")  # Only this user's ssh settings know it.
        return "" if is_alias else f"https://{parts.hostname}{parts.path}"
    return f"{parts.scheme}://{host}{parts.path}" if parts.scheme and host else ""


def _commands(address: str) -> str:
    clone = f"git clone {shlex.quote(address)} io-ladder" if address else UNKNOWN
    return f"```sh\n{clone}\ncd io-ladder\n./ladder doctor\n```"


def _setting() -> str:
    found = re.search(r"""^ +repository: *["']?([^"'\s#]*)""", SETTINGS.read_text("utf-8"), re.M)
    return found[1] if found else ""


def _remote() -> str:
    if not shutil.which("git"):
        return ""
    command = ["git", f"--git-dir={ROOT / '.git'}", "config", "--get", "remote.origin.url"]
    return subprocess.run(command, capture_output=True, text=True).stdout.strip()
