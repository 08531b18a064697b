# Names all that the build lacks at once, with the command that installs it.

set(missing "")

# require_header(HEADER PACKAGE)
macro(require_header header package)
  unset(found)
  find_path(found "${header}" NO_CACHE)
  if(NOT found)
    list(APPEND missing ${package})
  endif()
endmacro()

require_header(caf/all.hpp libcaf-dev)
require_header(capnp/message.h libcapnp-dev)
require_header(CLI/CLI.hpp libcli11-dev)
require_header(elfutils/libdwfl.h libdw-dev)
require_header(fmt/core.h libfmt-dev)
require_header(httplib.h libcpp-httplib-dev)
require_header(nlohmann/json.hpp nlohmann-json3-dev)
require_header(openssl/ssl.h libssl-dev)
require_header(prometheus/registry.h prometheus-cpp-dev)
require_header(spdlog/spdlog.h libspdlog-dev)
require_header(sqlite3.h libsqlite3-dev)
require_header(toml++/toml.h libtomlplusplus-dev)
require_header(xxhash.h libxxhash-dev)

find_program(capnp_compiler capnp NO_CACHE)
if(NOT capnp_compiler)
  list(APPEND missing capnproto)
endif()
find_program(package_query NAMES pkg-config pkgconf NO_CACHE)
if(NOT package_query)
  list(APPEND missing pkgconf)
endif()
if(NOT CHART_JS AND NOT EXISTS /usr/share/javascript/chart.js)
  list(APPEND missing libjs-chart.js)
endif()
if(SKBUILD AND NOT EXISTS "${Python_INCLUDE_DIR}/Python.h")
  list(APPEND missing python3-dev)
endif()

if(missing)
  list(JOIN missing " " missing)
  message(FATAL_ERROR "Roost's build needs libraries that this system lacks. On Debian or Ubuntu:\n"
    "  sudo apt-get install ${missing}\n"
    "Without root or apt, this takes them and a compiler from conda-forge:\n"
    "  tools/build --wheel && pip install --no-index --find-links dist roost")
endif()
