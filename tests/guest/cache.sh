# shellcheck shell=bash
# Unpacks Debian's packages into $cache. It installs nothing and needs no privilege.

: "${cache:?}" "${unavailable:?}"

# An apt with its own lists, which asks the mirrors that this machine already uses.
apt_options=(-o "Dir::Etc::SourceList=$cache/work/sources.list" -o Dir::Etc::SourceParts=/dev/null
  -o "Dir::State::Lists=$cache/work/lists" -o "Dir::Cache=$cache/work/cache"
  -o "APT::Sandbox::User=$(id -un)" -o Acquire::Languages=none -o Acquire::Retries=3)

host_suite=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)

mirror_of() {
  apt-get indextargets --no-release-info "Release: $1" 'Component: main' |
    awk '$1 == "Repo-URI:" && !found++ { print $2 }'
}

# read_package_lists SUITE...
read_package_lists() {
  local main security suite tool key='[signed-by=/usr/share/keyrings/debian-archive-keyring.gpg]'
  for tool in depmod xz zstd; do
    command -v "$tool" >/dev/null ||
      fail "$unavailable" "$tool is missing; install kmod, xz-utils and zstd"
  done
  main=$(mirror_of "$host_suite")
  security=$(mirror_of "$host_suite-security")
  [[ -n $main ]] || fail "$unavailable" "apt's sources do not include Debian's main archive"
  mkdir -p "$cache"/work/{lists/partial,cache/archives/partial,packages}
  for suite; do
    if [[ $suite != *-security ]]; then
      echo "deb $key $main $suite main"
    elif [[ -n $security ]]; then
      echo "deb $key $security $suite main"
    fi
  done >"$cache/work/sources.list"
  apt-get "${apt_options[@]}" -qq update
}

# extract FOLDER APT_ARGUMENT...
extract() (
  cd "$cache/work/packages" || exit
  apt-get "${apt_options[@]}" -qq download "${@:2}"
  for archive in ./*.deb; do dpkg-deb --extract "$archive" "$1"; done
  rm ./*.deb
)

# provide NAME FUNCTION
provide() (
  [[ ! -e $cache/$1/complete ]] || return 0
  mkdir -p "$cache"
  exec {lock}>"$cache/lock"
  flock "$lock"
  [[ ! -e $cache/$1/complete ]] || return 0
  if [[ $(uname -m) != x86_64 || ! $host_suite =~ ^(bookworm|trixie)$ ]]; then
    fail "$unavailable" "guests need Debian 12 or 13 on x86-64"
  fi
  echo "guest: fetching $1 into $cache" >&2
  rm -rf "$cache/work"
  trap 'rm -rf "$cache/work"' EXIT
  rm -rf "${cache:?}/$1"
  mkdir "$cache/$1"
  "$2" "$cache/$1"
  touch "$cache/$1/complete"
)
