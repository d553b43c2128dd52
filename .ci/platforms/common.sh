# What every platform's script starts with. It moves to the top of the repository.
set -euo pipefail
cd "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/../.."
export CI=true  # A stage that cannot run fails its tests.
PATH=$PATH:/usr/sbin:/sbin

scripts=$PWD/.ci/platforms
build=$(realpath -m "${LADDER_BUILD:-build}")
kept=$build/platforms  # Downloads, build folders and logs, kept for the next run.
mkdir -p "$kept"

die() {
  echo "${0##*/}: $*" >&2
  exit 1
}

# Prints the address of the Debian archive that this machine's apt uses.
debian_archive() {
  apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | sed -n 1p | grep . ||
    die "apt knows no Debian archive; this needs Debian, after apt-get update"
}

# Prints the names of the packages that the C++ is built against, as the launcher knows them.
libraries() {
  python3 -c 'from tools.setup.packages import HEADERS; print(*HEADERS)'
}

# Usage: configure FOLDER [CMAKE_OPTION...]
configure() {
  local options=(-DLADDER_STRICT=ON "${@:2}")
  ./ladder provide cmake ninja-build pkg-config
  [ -e "$1/CMakeCache.txt" ] || options+=(-G Ninja)
  if command -v ccache >/dev/null; then
    export CMAKE_CXX_COMPILER_LAUNCHER=${CMAKE_CXX_COMPILER_LAUNCHER:-ccache}
  fi
  cmake -B "$1" --log-level=WARNING "${options[@]}"
}

# Options that join each target's sources into one file, as the step `tidy` does, so that the
# standard headers are read once. The names of one source then shadow those of another, and gcc
# takes a source's private classes for a header's, with a warning that clang does not know.
joined=(-DCMAKE_UNITY_BUILD=ON -DCMAKE_UNITY_BUILD_BATCH_SIZE=0
  '-DCMAKE_CXX_FLAGS=-Wno-error=shadow -Wno-subobject-linkage -Wno-unknown-warning-option')

# Usage: compile FOLDER [TARGET...]
compile() {
  cmake --build "$1" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" --target "${2:-all}" "${@:3}"
}

# Usage: verdicts CTEST_LOG
#
# Prints a line for each stage in the tree, and for each other kind of test. Fails unless every test
# in the log passed and every stage had one.
verdicts() {
  echo
  awk -v stages="$(cd stages && echo [0-9][0-9]-*)" -f "$scripts/verdicts.awk" "$1"
}
