"""Runs the real installer against a pretend apt, in a scratch copy of the system's folders."""

import platform
import shutil
import subprocess

import pytest

from tools.setup import packages
from tools.setup.errors import LadderError

# Installs as Debian does: all or nothing, enabling each service, and starting it if allowed.
APT_GET = """
cd "$DPKG_ROOT"
echo "$*" >>apt.log
case "$*" in *update*) touch lists; exit ;; *fix-broken*) exit ;; *unobtainable*) exit 100 ;; esac
[ -e lists ] || exit 100
for word; do case $word in pretend-* | linux-tools-* | chromium-browser)
  case "$*" in *simulate*) echo "Inst $word (1 stable)"; echo "Inst mine [1] (2 stable)"; continue
  esac
  touch "installed/$word" "etc/systemd/system/multi-user.target.wants/$word.service"
  usr/sbin/policy-rc.d "$word" start && touch "running/$word"
  if [ -e crash ]; then rm crash; kill -KILL $PPID; fi
esac; done
exit 0
"""
DPKG_QUERY = """
if [ "$1" = --listfiles ]; then
  shift; for name; do echo "/lib/systemd/system/$name.service"; echo "/etc/init.d/$name"; done
elif [ -e "$DPKG_ROOT/installed/$3" ]; then echo installed
fi
"""
# The lists have every name but those in the file "unlisted".
APT_CACHE = """
cd "$DPKG_ROOT"
if [ -e lists ] && ! grep -qsxF "$2" unlisted; then echo "  $2 | 1 | an archive"; fi
"""
WANTS = "etc/systemd/system/multi-user.target.wants"


@pytest.fixture
def system(tmp_path, monkeypatch, fake_program):
    root = tmp_path / "system"
    for folder in ("usr/sbin", "var/lib", "installed", "running", WANTS):
        (root / folder).mkdir(parents=True)
    (root / WANTS / "mine.service").touch()
    monkeypatch.setenv("DPKG_ROOT", str(root))
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr(packages, "BUILD", tmp_path / "build")
    monkeypatch.setattr(packages, "INTERRUPTED", root / "var/lib/io-ladder-installing")
    fake_program("apt-get", APT_GET)
    fake_program("apt-cache", APT_CACHE)
    fake_program("dpkg-query", DPKG_QUERY)
    fake_program("dpkg", "")
    fake_program("update-rc.d", 'echo "$*" >>"$DPKG_ROOT/rc.log"')
    fake_program("id", 'echo "${PRETEND_UID:-0}"')
    fake_program("sudo", 'PRETEND_UID=0 exec "$@"')
    return root


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def test_a_new_service_is_neither_started_nor_enabled(system, capfd):
    packages.ensure(["pretend-server"])
    assert names(system / "installed") == ["pretend-server"]
    assert names(system / "running") == []
    assert names(system / WANTS) == ["mine.service"]
    assert (system / "rc.log").read_text() == "pretend-server disable\n"
    assert names(system / "usr/sbin") == names(system / "var/lib") == []
    assert "installing with apt: pretend-server" in capfd.readouterr().err


def test_apt_is_not_run_for_what_is_there(system):
    (system / "installed/pretend-server").touch()
    assert packages.ensure(["pretend-server"], ["pretend-server"]) == []
    assert not (system / "apt.log").exists()


def test_an_ordinary_user_goes_through_sudo(system, monkeypatch, capfd):
    monkeypatch.setenv("PRETEND_UID", "1000")
    packages.ensure(["pretend-a"])
    assert "using sudo to install pretend-a" in capfd.readouterr().err


def test_a_refusal_from_sudo_lists_the_packages(system, monkeypatch, fake_program):
    monkeypatch.setenv("PRETEND_UID", "1000")
    fake_program("sudo", "exit 1")
    with pytest.raises(LadderError, match="apt-get install pretend-a pretend-b"):
        packages.ensure(["pretend-a"], ["pretend-b"])


def test_without_apt_the_packages_are_listed(system, monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda *_, **__: None)
    with pytest.raises(LadderError, match="equivalents of Debian's cmake pretend-a"):
        packages.ensure(["cmake", "pretend-a"])


def test_an_optional_package_holds_up_nothing_and_is_not_tried_at_once_again(system):
    assert packages.ensure(["pretend-a"], ["unobtainable", "pretend-b"]) == ["unobtainable"]
    assert names(system / "installed") == ["pretend-a", "pretend-b"]
    (system / "apt.log").unlink()
    assert packages.ensure(["pretend-a"], ["unobtainable"]) == ["unobtainable"]
    assert not (system / "apt.log").exists()


@pytest.mark.parametrize("has_lists", [False, True])
def test_a_package_that_the_distribution_lacks_is_named_as_such(system, capfd, has_lists):
    (system / "unlisted").write_text("unobtainable\n")
    if has_lists:
        (system / "lists").touch()
    assert packages.ensure(optional=["unobtainable", "pretend-a", "pretend-b"]) == ["unobtainable"]
    said = capfd.readouterr().err
    assert "installing with apt: pretend-a pretend-b\n" in said
    assert said.endswith("this system's package lists have no unobtainable\n")
    assert ("unobtainable" in (system / "apt.log").read_text()) != has_lists


@pytest.mark.parametrize(
    ("release", "unlisted", "expected"),
    [
        ({"ID": "debian"}, [], "linux-perf"),
        ({"ID": "ubuntu"}, [], "linux-perf"),
        ({"ID": "ubuntu"}, ["linux-perf"], "linux-tools-6.8.0-1-x"),
        ({"ID": "linuxmint", "ID_LIKE": "ubuntu debian"}, ["linux-perf"], "linux-tools-6.8.0-1-x"),
        ({"ID": "ubuntu"}, ["linux-perf", "linux-tools-6.8.0-1-x"], "linux-tools-generic"),
    ],
)
def test_perf_is_asked_for_by_the_systems_own_name(
    system, monkeypatch, release, unlisted, expected
):
    monkeypatch.setattr(platform, "freedesktop_os_release", lambda: release)
    monkeypatch.setattr(platform, "release", lambda: "6.8.0-1-x")
    monkeypatch.setattr(packages, "find_perf", lambda: None)
    (system / "lists").touch()
    (system / "unlisted").write_text("\n".join(unlisted))
    assert packages.remedy(["linux-perf"]).endswith(f"apt-get install {expected}")


@pytest.fixture
def ubuntu(system, monkeypatch):
    monkeypatch.setattr(platform, "freedesktop_os_release", lambda: {"ID": "ubuntu"})
    monkeypatch.setattr(platform, "release", lambda: "6.14.0-1-x")
    (system / "lists").touch()
    (system / "unlisted").write_text("linux-perf\nchromium\n")
    return system


def test_a_kernels_tools_without_perf_are_followed_by_the_generic_ones(ubuntu, monkeypatch):
    generic = ubuntu / "installed/linux-tools-generic"
    monkeypatch.setattr(packages, "find_perf", lambda: "perf" if generic.exists() else None)
    packages.ensure(["linux-perf"])
    assert names(ubuntu / "installed") == ["linux-tools-6.14.0-1-x", "linux-tools-generic"]

    monkeypatch.setattr(packages, "find_perf", lambda: None)
    with pytest.raises(LadderError, match=r"; linux-tools-generic is installed, but [^;]*$"):
        packages.ensure(["linux-perf"])


def test_a_browser_is_installed_only_if_none_runs(ubuntu, fake_program):
    for name in packages.BROWSER_PROGRAMS:
        fake_program(name, "echo 'requires the chromium snap to be installed' >&2; exit 1")
    assert packages.remedy(["chromium"]).endswith("apt-get install chromium-browser")

    chrome = fake_program("google-chrome", "echo Google Chrome 140")
    packages.ensure(["chromium"])
    assert packages.find_browser() == str(chrome)
    assert not (ubuntu / "apt.log").exists()


def test_ubuntus_perf_script_alone_is_no_perf(fake_program, tmp_path, monkeypatch):
    monkeypatch.setattr(packages, "UBUNTU_KERNEL_TOOLS", tmp_path / "linux-tools")
    fake_program("perf", "echo 'WARNING: perf not found for kernel' >&2; exit 2")
    assert packages.missing(["linux-perf"]) == ["linux-perf"]

    real = tmp_path / "linux-tools/6.8.0-1-generic/perf"
    real.parent.mkdir(parents=True)
    fake_program("real", "echo perf version 6.8").rename(real)
    assert packages.find_perf() == str(real)


def test_an_nc_without_the_flag_that_the_book_uses_does_not_count(system, fake_program):
    fake_program("nc", "")
    assert packages.missing(["netcat-openbsd"]) == ["netcat-openbsd"]


def test_the_next_run_finishes_a_killed_installation(system):
    policy = system / "usr/sbin/policy-rc.d"
    policy.write_text("#!/bin/sh\nexit 7\n")
    policy.chmod(0o755)
    (system / "crash").touch()
    subprocess.run(["sh", packages.INSTALLER, "pretend-server"])
    assert "pretend-server.service" in names(system / WANTS)
    assert subprocess.run([policy]).returncode == 7, "the user's own policy must still decide"

    packages.ensure(["pretend-server"])
    assert names(system / WANTS) == ["mine.service"]
    assert policy.read_text() == "#!/bin/sh\nexit 7\n"
    assert names(system / "usr/sbin") == ["policy-rc.d"]
