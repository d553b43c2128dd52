#!/bin/sh
# Usage: hang.sh PID              Says whether that process spins or sleeps, and where.
#        hang.sh SECONDS COMMAND  Runs the command, and does so if it has not ended by then.
if [ $# -gt 1 ]; then
  seconds=$1
  shift
  # A command in the background would get /dev/null for its input.
  { "$@" <&3 3<&- & } 3<&0
  if timeout "$seconds" tail --pid=$! --sleep-interval=0.02 -f /dev/null; then
    wait $!
    exit
  fi
  echo "The test was stopped after $seconds s."
  set -- $!
fi

ticks() {
  sed 's/.*) //' "/proc/$1/stat" | { read -r _ _ _ _ _ _ _ _ _ _ _ user system _; echo $((user + system)); }
}
before=$(ticks "$1")
sleep 0.5
if [ $(($(ticks "$1") - before)) -gt 2 ]; then
  echo "The program spins: it keeps using the CPU."
else
  echo "The program sleeps: it uses no CPU."
fi
command -v gdb >/dev/null || exit 1
echo "Where its threads are:"
# With exec, gdb is the command's parent, and may attach where ptrace is restricted.
exec gdb -q -nx -batch -iex 'set auto-load off' -iex 'set debuginfod enabled off' \
  -iex 'set print frame-arguments none' -p "$1" -ex 'thread apply all -ascending bt 14' \
  -ex detach -ex 'quit 1'
