#!/bin/sh
# Runs pytest for ctest, with the launcher's Python or else the system's.
for python in "$LADDER_BUILD/venv/bin/python" python3; do
  if "$python" -c 'import psutil, pytest' 2>/dev/null; then
    exec "$python" -B -m pytest -q --tb=short -p no:cacheprovider "$@"
  fi
done
echo "Skipped: this needs pytest and psutil, which ./ladder test installs"
[ "${CI:-}" = true ] && exit 1
exit 77
