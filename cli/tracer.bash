# shellcheck shell=bash
# Completion for tracer, which itself knows its commands, options, sessions and events.

_tracer() {
  local line=${COMP_LINE:0:COMP_POINT} words candidate kept=''
  # shellcheck disable=SC2162  # a backslash keeps a space in its word
  read -a words <<<"$line"
  [[ $line != *[^\\]' ' ]] || words+=('')
  # Bash replaces only what follows the last colon or equals sign, unless it is told otherwise.
  local pattern="^.*[${COMP_WORDBREAKS//[^:=]/}]"
  [[ ! ${words[-1]} =~ $pattern ]] || kept=${BASH_REMATCH[0]}
  COMPREPLY=()
  while IFS= read -r candidate; do
    printf -v candidate %q "${candidate#"$kept"}"
    COMPREPLY+=("${candidate//\\,/,}")
  done < <("${1/#\~/$HOME}" help --complete -- "${words[@]:1}" 2>/dev/null)
}

complete -o default -F _tracer tracer
