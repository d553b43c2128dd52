#!/bin/sh
# Measures again what "Under load" and the worked report show: all of it, or the runs that are named.
set -eu
cd "$(dirname "$0")/../../.."
files=docs/examples/work

measure() {
  out=$(mktemp -d)
  ./ladder bench load "$@" --out "$out"
  cp "$out/results.json" "docs/results/load/$name/"
  rm -r "$out"
}

work() {
  measure --program work --request $files/compute-1ms.txt --reply $files/done.txt "$@"
}

[ $# -gt 0 ] || set -- knee http stall slow overload pipelining
for name in "$@"; do
  case $name in
    knee) work --stages 3 --rate 100 300 500 600 700 800 900 1100 --seconds 2 --formula ;;
    http) measure --quick --rate 12k 25k 37k 49k 61k 74k --at 25k ;;
    stall)
      work --stages 3 --rate closed 400 --connections 4 --seconds 3 \
        --slow-request $files/block-200ms.txt --slow-one-in 1000
      ;;
    slow)
      work --stages 1 2 "2 --threads 4" 3 6 "3 --pool blocking" --rate 400 --seconds 2.6 \
        --slow-request $files/block-20ms.txt --rounds 5
      ;;
    overload)
      work --stages 3 "3 --pool all" "3 --pool all --max-jobs 16" --rate 400 800 1200 1600 \
        --seconds 1.5 --connections 150 --patience 50ms --refusal $files/busy.txt
      ;;
    pipelining)
      measure --program key-value --stages 1 3 6 --depth 1 4 16 64 --seconds 0.3 --rounds 5 \
        --request docs/examples/key_value/ping.txt --reply docs/examples/key_value/pong.txt \
        --line-ends crlf
      ;;
    *)
      echo "there is no run named $name" >&2
      exit 2
      ;;
  esac
done
