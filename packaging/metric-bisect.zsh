#compdef metric-bisect
# The program itself gives the commands, options and choices, so they cannot drift.
local program=$words[1] previous=$words[CURRENT-1] dashes=${words[(i)--]} name value choices purpose
local -a described

if ((dashes < CURRENT)); then
  shift $dashes words
  ((CURRENT -= dashes))
  _normal
elif ((CURRENT == 2)); then
  while IFS=';' read -r name purpose; do described+=("$name:$purpose"); done < <($program --complete)
  _describe command described
elif [[ $previous == (--chip|--to|--from) ]]; then
  compadd -- $($program list --chips 2>/dev/null)
elif [[ $previous == rules && $words[CURRENT] != -* ]]; then
  compadd -- list check
else
  while IFS=';' read -r name value choices purpose; do
    if [[ $name == $previous && -n $choices ]]; then
      compadd -- ${=choices}
      return
    fi
    described+=("$name:$purpose")
  done < <($program --complete $words[2] 2>/dev/null)
  if [[ $words[CURRENT] == -* ]]; then _describe option described; else _files; fi
fi
