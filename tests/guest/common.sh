# shellcheck shell=bash
# What `fetch` and `run` agree on.

# shellcheck disable=SC2034  # each script uses some
{
  guest_source=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
  cache=${TRACER_GUEST_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/tracer-guest}
  # Debian's flavour of each kernel, as in linux-headers-FLAVOUR.
  declare -A flavours=([6.1]=amd64 [6.1-rt]=rt-amd64 [6.12]=6.12-amd64 [newest]=amd64)
  # The exit status that says that this machine cannot have guests: a skip, except in CI.
  unavailable=77
  [[ ${CI:-} != true ]] || unavailable=1
}
PATH=$PATH:/usr/sbin:/sbin

# fail STATUS MESSAGE
fail() {
  echo "guest: $2" >&2
  exit "$1"
}

check_kernel_name() {
  [[ -n $1 && -v flavours[$1] ]] || fail 2 "there is no kernel '$1'; choose 6.1, 6.1-rt, 6.12 or newest"
}
