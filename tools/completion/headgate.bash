# shellcheck shell=bash
# Bash completion for headgate and headgatectl.

# _headgate_words PROGRAM [COMMAND...]: what may follow.
_headgate_words() {
  case $* in
    headgate) echo run check replay doctor detach import --version ;;
    'headgate run' | 'headgate doctor') echo -c --config --force ;;
    'headgate check' | 'headgate detach') echo -c --config ;;
    'headgate replay') echo -c --config --log-format --host --suggest --decisions --json ;;
    'headgate import') echo nginx ;;
    headgatectl) echo stats top show usage clear explain ban unban bans exempt unexempt \
      exemptions fleet plan reload probe --version ;;
    'headgatectl stats') echo -w --watch ;;
    'headgatectl explain') echo -X --request -H --header --client ;;
    'headgatectl ban' | 'headgatectl exempt') echo --for --everywhere ;;
    'headgatectl plan') echo set get unset ;;
    'headgatectl plan set') echo --for ;;
    'headgatectl usage') echo --keys ;;
    'headgatectl probe') echo -X --request -H --header -n --count --max-time --retries ;;
  esac
  if [[ $1 == headgatectl ]]; then echo -s --socket --json; fi
  echo -h --help
}

# _headgate_offer WORD...: those that start as the word under the cursor does. That word is only
# compared, never expanded.
_headgate_offer() {
  local word
  for word; do
    if [[ $word == "${COMP_WORDS[COMP_CWORD]}"* ]]; then COMPREPLY+=("$word"); fi
  done
}

_headgate() {
  local path=("${COMP_WORDS[0]##*/}") word option='' words commands=() options=()
  COMPREPLY=()
  for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
    if [[ -n $option ]]; then
      [[ $word == = ]] || option=
      continue
    fi
    case $word in
      -[csXHn] | --config | --socket | --decisions | --request | --header | --client | --for | \
        --count | --max-time | --retries | --log-format | --host | --keys) option=$word ;;
      -*) ;;
      *) if _headgate_words "${path[@]}" | tr ' ' '\n' | grep -qxFe "$word"; then path+=("$word"); fi ;;
    esac
  done

  # With nothing offered, readline completes file names unless it is told not to.
  case $option in
    -c | --config | -s | --socket | --decisions | --keys) return ;;
    -X | --request) _headgate_offer GET HEAD POST PUT PATCH DELETE OPTIONS ;;
    --for) _headgate_offer 10min 1h 1d ;;
    '')
      read -r -d '' -a words < <(_headgate_words "${path[@]}")
      for word in "${words[@]}"; do
        if [[ $word == -* ]]; then options+=("$word"); else commands+=("$word"); fi
      done
      if [[ ${COMP_WORDS[COMP_CWORD]} == -* ]]; then
        _headgate_offer "${options[@]}"
      elif [[ ${path[-1]} == replay || ${path[-1]} == nginx ]]; then
        return
      else
        _headgate_offer "${commands[@]}"
      fi
      ;;
  esac
  compopt +o default 2>/dev/null || true
}

complete -o default -F _headgate headgate headgatectl
