#!/bin/sh
# Usage: apt-install.sh PACKAGE...
#
# Installs packages without starting or enabling their services, which Debian otherwise does.
# Services of packages that were there before are left alone. Exits 77 if it cannot become root.
set -eu

if [ "$(id -u)" -ne 0 ]; then
  if command -v sudo >/dev/null; then
    echo "ladder: using sudo to install ${*:-what an interrupted run left}" >&2
    sudo true && exec sudo sh "$0" "$@"
  fi
  exit 77
fi

export DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1 LC_ALL=C
PATH=$PATH:/usr/sbin:/sbin
umask 022
system=${DPKG_ROOT:-}
policy=$system/usr/sbin/policy-rc.d
# The packages being added. The list outlives a crash, so that the next run can finish the job.
pending=$system/var/lib/io-ladder-installing
log=$(mktemp)

apt() {
  apt-get -qy --no-install-recommends --no-remove -o DPkg::Lock::Timeout=300 "$@" </dev/null
}

# Package scripts ask policy-rc.d before they start a service; 101 means no. Ours says no only
# while this process lives, so it does no harm if a crash leaves it behind.
forbid_starting() {
  allow_starting
  if [ -e "$policy" ] || [ -L "$policy" ]; then mv "$policy" "$policy.before-ladder"; fi
  cat >"$policy" <<POLICY
#!/bin/sh
# Written by I/O Ladder for one installation.
if kill -0 $$ 2>/dev/null; then exit 101; fi
if [ -x "$policy.before-ladder" ]; then exec "$policy.before-ladder" "\$@"; fi
POLICY
  chmod +x "$policy"
}

allow_starting() {
  if grep -qs 'Written by I/O Ladder' "$policy"; then rm "$policy"; fi
  if [ -e "$policy.before-ladder" ] || [ -L "$policy.before-ladder" ]; then
    mv "$policy.before-ladder" "$policy"
  fi
}

disable_new_services() {
  [ -s "$pending" ] || return 0
  xargs dpkg-query --listfiles <"$pending" 2>/dev/null | while read -r file; do
    case $file in
      */systemd/system/*.service | */systemd/system/*.socket | */systemd/system/*.timer)
        # This is what `systemctl disable` does, and it also works where systemd is not running.
        rm -f "$system"/etc/systemd/system/*.wants/"${file##*/}" ;;
      /etc/init.d/*)
        update-rc.d "${file##*/}" disable >/dev/null 2>&1 || true ;;
    esac
  done
}

finish() {
  disable_new_services
  allow_starting
  # A package that is only half installed will enable its service when dpkg completes it.
  if [ -z "$(dpkg --audit)" ]; then rm -f "$pending"; fi
  rm -f "$log"
}

install() {
  apt --simulate install "$@" >"$log" 2>&1 || return 1
  # An upgrade's line has the old version in square brackets where a new package's has "(".
  sed -n 's/^Inst \([^ ]*\) (.*/\1/p' "$log" >>"$pending"
  apt install "$@" >"$log" 2>&1
}

trap finish EXIT
trap 'exit 130' HUP INT TERM
forbid_starting

if [ -e "$pending" ]; then
  echo "ladder: finishing an interrupted installation" >&2
  dpkg --configure --pending >"$log" 2>&1 </dev/null || true
  apt --fix-broken install >"$log" 2>&1 || true
fi
[ $# -gt 0 ] || exit 0

echo "ladder: installing with apt: $*" >&2
if ! install "$@"; then
  # A fresh machine has no package lists, and an old one has stale ones.
  apt update >"$log" 2>&1 || tail -n 3 "$log" >&2
  install "$@" || { tail -n 5 "$log" >&2; exit 1; }
fi
