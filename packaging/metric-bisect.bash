# shellcheck shell=bash
# Completion for metric-bisect. It reads commands and options from --help, so it cannot fall behind.
_metric_bisect() {
  local program=${COMP_WORDS[0]} word=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]} choices=
  COMPREPLY=()
  [[ " ${COMP_WORDS[*]:0:COMP_CWORD} " == *" -- "* ]] && return
  case $previous in
    --chip) choices=$("$program" list --chips 2>/dev/null) ;;
    --profiler) choices="cupti ncu nvprof" ;;
    --mode) choices="range pm-sampling" ;;
    --platform) choices="bare-metal container rented jetson wsl" ;;
    --format)
      case ${COMP_WORDS[1]} in
        collect | merge) choices="csv json" ;;
        group) choices="text list ncu ncu-args shell" ;;
        *) choices="text markdown html json list ncu ncu-args shell" ;;
      esac
      ;;
    rules) choices="list check" ;;
  esac
  if ((COMP_CWORD == 1)); then
    choices=$("$program" --help | sed -n 's/^  \([a-z]*\)  .*/\1/p')
  elif [[ $word == -* ]]; then
    choices=$("$program" "${COMP_WORDS[1]}" --help 2>/dev/null | sed -n 's/^  \(--[a-z-]*\).*/\1/p')
  fi
  mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}
complete -o default -F _metric_bisect metric-bisect
