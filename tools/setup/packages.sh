# shellcheck shell=bash disable=SC2034
# The Debian 12 packages that each part of the project needs.

product_packages=(
  g++ cmake ninja-build ccache pkgconf libcaf-dev capnproto libcapnp-dev libspdlog-dev
  libfmt-dev libssl-dev libxxhash-dev libcli11-dev nlohmann-json3-dev libtomlplusplus-dev
  libsqlite3-dev libcpp-httplib-dev prometheus-cpp-dev libjs-chart.js libdw-dev
)
example_packages=(libeigen3-dev zlib1g-dev)
fuzz_packages=(clang-19 libclang-rt-19-dev)
data_packages=(dataset-fashion-mnist)
test_packages=(libgtest-dev libgmock-dev librapidcheck-dev iproute2 openssl curl jq)
python_packages=(python3-venv python3-dev)
browser_packages=(chromium chromium-driver fonts-liberation)
peer_packages=(parallel iproute2)
packaging_packages=(dpkg-dev file)
other_system_packages=(debootstrap systemd)
# Unpacked for the tests, and not installed.
server_packages=(slurmctld slurmd slurm-client munge openssh-server openssh-client)
guest_packages=(qemu-system-x86 qemu-system-data seabios linux-image-amd64 busybox-static)
lint_packages=(clang-format-19 clang-tidy-19 clang-tools-19 shellcheck git)
