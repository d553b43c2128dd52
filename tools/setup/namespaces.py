"""Whether this system lets bubblewrap make the namespaces of the labs' sandbox."""

import os
import subprocess
from pathlib import Path

from tools.setup import packages

APPARMOR_SWITCH = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
APPARMOR_REMEDY = """\
AppArmor restricts user namespaces here, as on Ubuntu 24.04. To allow them for bubblewrap alone:
  sudo apt-get install apparmor-profiles
  sudo cp /usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/
  sudo apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict"""
CONTAINER_REMEDY = """\
It needs user namespaces. In Docker, be an ordinary user, and give --security-opt with each of
seccomp=unconfined, apparmor=unconfined and systempaths=unconfined."""
# Docker and Podman. A container shows its host's switch, but a profile in it changes nothing.
CONTAINER_SIGNS = (Path("/.dockerenv"), Path("/run/.containerenv"))


def why_not() -> str:
    """Empty if it can; else the cause and the remedy."""
    if packages.ensure(optional=["bubblewrap"]):
        return f"bubblewrap is missing; {packages.remedy(['bubblewrap'])}"
    command = ["bwrap", "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "true"]
    trial = subprocess.run(command, capture_output=True, text=True)
    return "" if trial.returncode == 0 else explained(trial.stderr)


def explained(complaint: str) -> str:
    """What bubblewrap said when it failed, and then the remedy."""
    remedy = APPARMOR_REMEDY if _apparmor_restricts() else CONTAINER_REMEDY
    return f"{' '.join(complaint.split()) or 'bwrap failed'}\n{remedy}"


def _apparmor_restricts() -> bool:
    if os.geteuid() == 0 or any(sign.exists() for sign in CONTAINER_SIGNS):
        return False
    return APPARMOR_SWITCH.exists() and APPARMOR_SWITCH.read_text().strip() == "1"
