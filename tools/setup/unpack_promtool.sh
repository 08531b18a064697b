#!/usr/bin/env bash
# Usage: tools/setup/unpack_promtool.sh FILE
# Takes promtool out of Debian's prometheus package, which if installed would start a server.
set -euo pipefail
# shellcheck source=tools/setup/common.sh
source "$(dirname "$0")/common.sh"
offer_help "$@"
(($# == 1)) || fail "give the file to write; see --help"

[[ ! -x $1 ]] || exit 0
if installed=$(command -v promtool); then
  ln -sf "$installed" "$1"
  exit 0
fi
command -v apt-get >/dev/null || fail "the tests need promtool, which comes with Prometheus"

say "Unpacking promtool into ${1#"$root"/}"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
download() { (cd "$scratch" && apt-get -qq -o APT::Sandbox::User=root download prometheus >&2); }
if ! download 2>/dev/null; then
  ((EUID != 0)) || apt-get -qq update >&2 || true
  download || fail "the download failed; run apt-get update as root, and try again"
fi
dpkg-deb --fsys-tarfile "$scratch"/*.deb | tar -x -C "$scratch" ./usr/bin/promtool
mv "$scratch/usr/bin/promtool" "$1"
