# shellcheck shell=bash disable=SC2154
# Builds without root or the system's compiler, in build/portable. Source common.sh first.
# Everything that is fetched has its checksum here or in locks/, which lock.py writes.

portable=$root/build/portable
locks=$root/tools/wheel/locks
debian_sources=${ROOST_DEBIAN_MIRROR:-https://deb.debian.org/debian}/pool/main
npm_packages=${ROOST_NPM_MIRROR:-https://registry.npmjs.org}

# conda_environment NAME
# Makes build/portable/NAME hold what locks/NAME.txt lists.
conda_environment() {
  local prefix=$portable/$1 specs
  cmp -s "$locks/$1.txt" "$prefix/lock.txt" && return
  command -v micromamba >/dev/null ||
    fail "this route needs micromamba on the PATH. It is one file and needs no root: see docs/installing.md"
  say "Fetching $1 from conda-forge into build/portable"
  mapfile -t specs <"$locks/$1.txt"
  rm -rf "$prefix"
  micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge \
    "${specs[@]}" >&2
  cp "$locks/$1.txt" "$prefix/lock.txt"
}

# fetch_source NAME URL SHA256
fetch_source() {
  local folder=$portable/sources/$1
  [[ -f $folder/$3 ]] && return
  say "Fetching the source of $1"
  rm -rf "$folder"
  mkdir -p "$folder"
  curl --fail --silent --show-error --location --retry 3 --output "$folder.tar.gz" "$2"
  sha256sum --check --quiet <<<"$3  $folder.tar.gz" >&2 || fail "$2 is not the file that was expected"
  tar -xf "$folder.tar.gz" -C "$folder" --strip-components 1 --no-same-owner
  touch "$folder/$3"
}

# build_library NAME CMAKE_OPTION...
build_library() {
  local folder=$portable/sources/$1
  [[ -f $folder/installed ]] && return
  say "Building $1"
  # They rely on headers that GCC no longer includes by itself.
  cmake -S "$folder" -B "$folder/build" -G Ninja --toolchain "$root/tools/wheel/toolchain.cmake" \
    -DCMAKE_BUILD_TYPE=Release "-DCMAKE_CXX_FLAGS_RELEASE=-O2 -w -include cstdint -include limits" \
    -DCMAKE_POSITION_INDEPENDENT_CODE=ON -DCMAKE_CXX_COMPILER_LAUNCHER=ccache \
    "-DCMAKE_INSTALL_PREFIX=$portable/libraries" -DCMAKE_INSTALL_LIBDIR=lib "${@:2}" >"$folder.log" 2>&1 &&
    cmake --build "$folder/build" --parallel "$(job_count)" --target install >>"$folder.log" 2>&1 &&
    touch "$folder/installed" && return
  fail "it could not be built; see $folder.log"
}

# Fetches the compiler and the libraries, and puts the compiler's tools on the PATH.
use_portable_toolchain() {
  [[ $(uname -m) == x86_64 ]] || fail "the toolchain from conda-forge is locked for x86_64 only"
  conda_environment toolchain
  PATH=$portable/toolchain/bin:$PATH
  rm -f "$portable/toolchain/include/iconv.h" # It would hide the C library's.
  fetch_source caf "$debian_sources/a/actor-framework/actor-framework_0.17.6.orig.tar.gz" \
    e2bf5bd243f08bb7d8adde197cfe3e6d71314ed3378fe0692f8932f4c3b3928c
  fetch_source prometheus-cpp "$debian_sources/p/prometheus-cpp/prometheus-cpp_1.0.2.orig.tar.gz" \
    65838fed64c4667140a574b78eb9f5c995bab80d575b082c9c677c6795c3c607
  fetch_source chart.js "$npm_packages/chart.js/-/chart.js-3.9.1.tgz" \
    111e0751796f087a51e94dfed910ccfb1278fd30e584a6e48514dba9ae7e72c6
  build_library caf -DCAF_BUILD_STATIC_ONLY=ON -DCAF_NO_{EXAMPLES,UNIT_TESTS,OPENCL,OPENSSL,TOOLS,PYTHON}=ON
  build_library prometheus-cpp -DENABLE_{PULL,PUSH,COMPRESSION,TESTING}=OFF \
    -DUSE_THIRDPARTY_LIBRARIES=OFF
}

# build_wheel PYTHON_VERSION
# All versions share one build folder, so each further one compiles only the extension.
build_wheel() {
  local python=$portable/python-$1/bin/python
  conda_environment "python-$1"
  say "Building the wheel for Python $1"
  "$python" -m pip install --quiet --root-user-action ignore --require-hashes -r "$locks/builders.txt" >&2
  rm -rf "$portable/roost/CMakeCache.txt" "$portable/unrepaired"
  CMAKE_BUILD_PARALLEL_LEVEL=$(job_count) "$python" -m pip wheel --quiet --no-deps --no-build-isolation \
    --wheel-dir "$portable/unrepaired" -C "build-dir=$portable/roost" -C cmake.version='>=3.22' \
    -C "cmake.args=-DCMAKE_TOOLCHAIN_FILE=$root/tools/wheel/toolchain.cmake" "$root" >&2
  "$python" "$root/tools/wheel/package.py" "$portable"/unrepaired/*.whl "$portable" "$root/dist"
}

# build_wheels [PYTHON_VERSION...]
build_wheels() {
  local version versions=("$@")
  (($#)) || mapfile -t versions < <(find "$locks" -name 'python-*' -printf '%f\n' | sed 's/python-//; s/.txt//' | sort)
  for version in "${versions[@]}"; do
    [[ -f $locks/python-$version.txt ]] || fail "there is no wheel for Python $version; see --help"
  done
  use_portable_toolchain
  mkdir -p "$root/dist"
  for version in "${versions[@]}"; do
    build_wheel "$version"
  done
  # With this beside it, pip needs no network.
  "$portable/python-$version/bin/python" -m pip download --quiet --require-hashes \
    -r "$locks/needs.txt" --dest "$root/dist" >&2
}
