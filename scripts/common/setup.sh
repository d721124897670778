# shellcheck shell=bash
# Installs what the demo, the tests and CI lack on Debian or Ubuntu. They source this file.

repo="$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)"
rust_version="$(sed -n 's/^rust-version = "\(.*\)"$/\1/p' "$repo/Cargo.toml")"
nextest_version=0.9.143
missing_packages=()

# rustup and `cargo install` put their programs here.
cargo_bin="${CARGO_HOME:-$HOME/.cargo}/bin"
PATH="$PATH:$cargo_bin"

say() { echo "set-up: $*" >&2; }

stop() {
  say "$@"
  exit 1
}

succeeds() { "$@" >/dev/null 2>&1; }

has() { succeeds command -v "$1"; }

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# need PACKAGE PROBE...: notes the Debian package as missing, unless the probe succeeds.
need() {
  succeeds "${@:2}" || missing_packages+=("$1")
}

install_missing_packages() {
  ((${#missing_packages[@]})) || return 0
  local names="${missing_packages[*]}"
  has apt-get || stop "this system has no apt. Install what Debian calls: $names. Then run this again."
  ((EUID == 0)) || has sudo || stop "there is no sudo. Run this as root, then try again: apt-get install $names"

  say "installing with apt: $names"
  as_root apt-get update --quiet >&2
  as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install --quiet --yes --no-install-recommends "${missing_packages[@]}" >&2
  # The package starts a registry that listens on the network. The tests start their own.
  if [[ " $names " == *" docker-registry "* && -d /run/systemd/system ]]; then
    say "turning off the service that docker-registry started"
    as_root systemctl disable --now docker-registry
  fi
  missing_packages=()
}

has_recent_rust() {
  local version
  version="$(cargo --version 2>/dev/null | cut -d' ' -f2)"
  printf '%s\n' "$rust_version" "$version" | sort --version-sort --check=quiet
}

install_rust() {
  has_recent_rust && return
  if has rustup; then
    say "installing Rust $rust_version with rustup"
    rustup toolchain install "$rust_version" --profile minimal --no-self-update >&2
  else
    say "installing rustup and Rust $rust_version. To use them yourself, add $cargo_bin to your PATH."
    curl --proto '=https' --tlsv1.2 --silent --show-error --fail https://sh.rustup.rs |
      sh -s -- -y --no-modify-path --profile minimal --default-toolchain "$rust_version" >&2
  fi
  prefer_installed_rust
  has_recent_rust || stop "rustup gave no working cargo. Install Rust $rust_version, then run this again."
}

# Selects rustup's toolchain for this run only, so the user's default stays as it is.
prefer_installed_rust() {
  has rustup || return 0
  local toolchain
  toolchain="$(rustup toolchain list | grep --max-count=1 --only-matching "^${rust_version}[^ ]*")" || return 0
  export RUSTUP_TOOLCHAIN="$toolchain"
  PATH="$(dirname "$(command -v rustup)"):$PATH"
}

has_certificates() {
  [[ -s "${SSL_CERT_FILE:-/etc/ssl/certs/ca-certificates.crt}" || -s /etc/pki/tls/cert.pem ||
    -s /etc/ssl/ca-bundle.pem ]]
}

has_c_headers() { cc -E -x c - <<<'#include <stdio.h>'; }

has_font() { [[ -n "$(find /usr/share/fonts -name '*.[ot]tf' -print -quit)" ]]; }

# Also installs the packages that its caller has noted, so that apt runs once.
set_up_build() {
  need gcc has cc
  need libc6-dev has_c_headers
  need ca-certificates has_certificates
  has_recent_rust || prefer_installed_rust
  if ! has_recent_rust && ! has rustup; then
    need curl has curl
  fi
  install_missing_packages
  install_rust
}

set_up_tests() {
  need g++ has c++
  need openssl has openssl
  need mount has mount
  need age has age
  need chromium has chromium
  need fonts-dejavu-core has_font
  need python3-venv python3 -c 'import ensurepip, venv'
  need docker.io has docker
  need docker-registry has docker-registry
  set_up_build
  # That group is as powerful as root, so joining it is left to the user.
  succeeds docker info ||
    say "Docker does not answer. Start its service, and join its group: sudo adduser $(id -un) docker"

  if ! has cargo-nextest; then
    say "installing cargo-nextest $nextest_version with cargo, which takes some minutes"
    cargo install --locked "cargo-nextest@$nextest_version"
  fi
}
