# shellcheck shell=bash
# Completion for metric-bisect. The program itself gives the commands, options and choices, so they cannot drift.
_metric_bisect() {
  local program=${COMP_WORDS[0]} word=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]} choices=
  local option values
  COMPREPLY=()
  [[ " ${COMP_WORDS[*]:0:COMP_CWORD} " == *" -- "* ]] && return
  if ((COMP_CWORD == 1)); then
    choices=$("$program" --complete | cut -d';' -f1)
  elif [[ $previous == --chip || $previous == --to || $previous == --from ]]; then
    choices=$("$program" list --chips 2>/dev/null)
  elif [[ $previous == rules && $word != -* ]]; then
    choices="list check"
  else
    while IFS=';' read -r option _ values _; do
      [[ $word == -* ]] && choices+=" $option"
      [[ $previous == "$option" ]] && choices+=" $values"
    done < <("$program" --complete "${COMP_WORDS[1]}" 2>/dev/null)
  fi
  mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}
complete -o default -F _metric_bisect metric-bisect
