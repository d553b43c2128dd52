# Usage: run_step STEP. A script may replace it.
run_step() {
  "step_$1"
}

# Usage: run_steps STEP...
#
# Runs each, goes on after a failure, and prints a summary. Exits 1 if
# any failed.
run_steps() {
  local step start verdict line summary='' status=0
  set +e
  trap 'exit 130' INT
  for step in "$@"; do
    echo "=== $step"
    start=$SECONDS
    # Not the condition of an `if`, in which bash would ignore `set -e`.
    (set -e; run_step "$step")
    case $? in
      0) verdict=passed ;;
      *) verdict=FAILED status=1 ;;
    esac
    line=$(printf '%-14s %s %5d s' "$step" $verdict $((SECONDS - start)))
    echo "=== $line"
    summary+=$line$'\n'
  done
  printf '\n%s%-21s %5d s\n' "$summary" total $SECONDS
  exit $status
}
