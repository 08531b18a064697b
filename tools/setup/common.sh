# shellcheck shell=bash
# What the scripts in tools/ share. Their notes and the build's output go to standard error, which
# leaves standard output to results.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd -P)
build_dir=${ROOST_BUILD_DIR:-$root/build/release}
preset=release

# shellcheck source=tools/setup/packages.sh
source "$root/tools/setup/packages.sh"

say() { printf '==> %s\n' "$*" >&2; }

fail() {
  printf '%s: %s\n' "${0##*/}" "$*" >&2
  exit 1
}

# Prints the comment at the top of the calling script if the arguments ask for help.
offer_help() {
  case ${1:-} in
  -h | --help)
    sed -n '2,/^[^#]/s/^# \?//p' "$0"
    exit 0
    ;;
  esac
}

# alone COMMAND...
# Runs it while no other of this checkout's scripts installs, configures or builds.
alone() {
  if [[ -n ${is_alone:-} ]]; then
    "$@"
    return
  fi
  mkdir -p "$root/build"
  (
    flock 9
    is_alone=true
    "$@" 9>&-
  ) 9>"$root/build/lock"
}

# missing_packages NAME...
missing_packages() {
  local name
  for name in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$name" 2>/dev/null) == installed* ]] || echo "$name"
  done
}

# can_have_packages NAME...
# Whether they are installed, or apt can install them without asking for a password.
can_have_packages() {
  command -v apt-get >/dev/null &&
    { [[ -z $(missing_packages "$@") ]] || ((EUID == 0)) || sudo -n true 2>/dev/null; }
}

# install_packages NAME...
install_packages() { alone install_missing_packages "$@"; }
install_missing_packages() {
  if ! command -v dpkg-query >/dev/null; then
    say "Without apt nothing is installed for you. This needs your system's equivalents of: $*"
    return
  fi
  local missing as_root=()
  mapfile -t missing < <(missing_packages "$@")
  ((${#missing[@]})) || return 0

  command -v apt-get >/dev/null || fail "there is no apt-get here; install these: ${missing[*]}"
  if ((EUID != 0)); then
    command -v sudo >/dev/null ||
      fail "packages are missing and there is no sudo; run as root: apt-get install ${missing[*]}"
    as_root=(sudo)
  fi
  say "Installing with ${as_root[*]:+sudo }apt-get: ${missing[*]}"
  local apt=("${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=120)
  # One unreachable source fails the update, though the others may have all that is needed.
  "${apt[@]}" update >&2 || true
  "${apt[@]}" install -y --no-install-recommends "${missing[@]}" >&2 ||
    fail "the installation failed; run as root: apt-get install ${missing[*]}"
}

# python_environment NAME
# Makes build/NAME-venv hold what tools/setup/NAME-requirements.txt lists.
python_environment() { alone update_python_environment "$1"; }
update_python_environment() {
  local venv=$root/build/$1-venv wanted=$root/tools/setup/$1-requirements.txt
  cmp -s "$wanted" "$venv/requirements.txt" && return
  say "Installing into build/$1-venv: $(xargs <"$wanted")"
  python3 -m venv "$venv"
  "$venv/bin/pip" install --quiet --disable-pip-version-check -r "$wanted" >&2
  cp "$wanted" "$venv/requirements.txt"
}

# As many compilers as there are cores, and 1.5 GiB of free memory for each.
job_count() {
  local cores fitting
  cores=$(nproc)
  fitting=$(awk '/^MemAvailable:/ { print int($2 / 1572864) }' /proc/meminfo)
  ((fitting >= 1)) || fitting=1
  echo "${CMAKE_BUILD_PARALLEL_LEVEL:-$((cores < fitting ? cores : fitting))}"
}

# configure [EXAMPLES] [TESTS] [PYTHON]
# A part that is on stays on: Ninja forgets what it built for targets that leave the build.
configure() { alone run_cmake "$@"; }
run_cmake() {
  local part options=() log
  [[ -f $build_dir/build.ninja ]] || options=(-DROOST_BUILD_EXAMPLES=OFF)
  for part in "$@"; do
    [[ $part != PYTHON ]] || python_environment binding
    [[ -f $build_dir/build.ninja ]] &&
      grep -qx "ROOST_BUILD_$part:BOOL=ON" "$build_dir/CMakeCache.txt" ||
      options+=("-DROOST_BUILD_$part=ON")
  done
  ((${#options[@]})) || return 0
  say "Configuring ${build_dir#"$root"/}"
  log=$(cmake -S "$root" -B "$build_dir" --preset "$preset" "${options[@]}" 2>&1) || {
    rm -f "$build_dir/build.ninja" # It does not match the options that CMake has now stored.
    fail "CMake failed:"$'\n'"$log"
  }
}

# use_preset NAME
# From here on, `configure` and `build` work on that preset, in a folder beside the release's.
use_preset() { preset=$1 build_dir=$(dirname "$build_dir")/$1; }

# build TARGET...
build() { alone cmake --build "$build_dir" --parallel "$(job_count)" --target "$@" >&2; }
