# shellcheck shell=bash
# Sourced by the scripts beside it. Moves to the top of the checkout.

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# Debian's own tools go first, since they are the ones that see Debian's Python packages.
export PATH=/usr/sbin:/usr/bin:/sbin:/bin:$PATH

fail() {
  echo "${0##*/}: $*" >&2
  exit 1
}

# usage STATUS: prints the comment at the top of the calling script, and exits.
usage() {
  sed -n '2,/^$/s/^# \?//p' "tools/${0##*/}" >&$(($1 == 0 ? 1 : 2))
  exit "$1"
}

step() {
  printf '\n== %s\n' "$*"
}

as_root() {
  if ((EUID == 0)); then
    "$@"
  else
    command -v sudo >/dev/null || fail "this needs root, and there is no sudo; run it as root"
    sudo "$@"
  fi
}

# configure FOLDER [OPTION...]: sets a build folder up, or gives an existing one these options.
configure() {
  local again=() output
  if [[ -f $1/build.ninja ]]; then again=(--reconfigure); fi
  output=$(meson setup "${again[@]}" "$@" 2>&1) || fail "meson setup $1 failed:"$'\n'"$output"
}

# For builds that check: assertions stay in.
configure_with_clang() {
  CC=clang-19 CXX=clang++-19 configure "$@" -Dbuildtype=custom -Ddebug=false -Db_ndebug=false \
    -Db_lundef=false
}

# Compilers run faster when malloc asks for transparent huge pages.
with_large_pages() {
  GLIBC_TUNABLES=glibc.malloc.hugetlb=1 "$@"
}

# compile FOLDER [TARGET...]: one job a core. ninja's default adds two, which only costs memory.
compile() {
  with_large_pages meson compile -j "$(nproc)" -C "$@"
}
