// Each script sends the line so far to `__complete`. It goes by standard input, as it may hold a token.
// The answer is `:files`, or a candidate on each line with a description after a tab.

const BASH = String.raw`_rollwright() {
  local line=@{COMP_LINE:0:COMP_POINT} candidate _
  # Bash replaces only what follows the last = or : of the word.
  local kept=@{line##* }
  kept=@{kept%"$2"}
  COMPREPLY=()
  while IFS=$'\t' read -r candidate _; do
    case $candidate in
      :files) compopt -o default 2>/dev/null; return ;;
      */ | *=) compopt -o nospace 2>/dev/null ;;
    esac
    COMPREPLY+=("@{candidate#"$kept"}")
  done < <(printf %s "$line" | "@{1/#\~/$HOME}" __complete 2>/dev/null)
}
complete -F _rollwright rollwright kubectl-rollwright
`;

const ZSH = String.raw`#compdef rollwright kubectl-rollwright
_rollwright() {
  local -a whole open
  local row candidate
  for row in @{(f)"$(print -rn -- "@{words[1,CURRENT-1]} $PREFIX" | @{~words[1]} __complete 2>/dev/null)"}; do
    if [[ $row == :files ]]; then
      compset -P '--*='
      _files
      return
    fi
    candidate=@{row%%$'\t'*}
    row=@{@{row//:/\\:}/$'\t'/:}
    if [[ $candidate == *[/=] ]]; then open+=("$row"); else whole+=("$row"); fi
  done
  _describe rollwright whole -- open -S ''
}
if [[ $funcstack[1] == _rollwright ]]; then _rollwright; else compdef _rollwright rollwright kubectl-rollwright; fi
`;

const FISH = String.raw`function __rollwright_complete
    set -l program (commandline -opc)[1]
    set -l rows (printf %s (commandline -cp | string collect) | $program __complete 2>/dev/null)
    if test "$rows" = :files
        set -l typed (commandline -ct | string match -r -- '^(--[^=]*=|)(.*)')
        string join \n -- "$typed[2]"(__fish_complete_path "$typed[3]")
    else
        string join \n -- $rows
    end
end
complete -c rollwright -c kubectl-rollwright -f -a '(__rollwright_complete)'
`;

/** A raw template cannot hold the shells' own dollar and brace, so the scripts above write `@{` for it. */
export function scriptFor(shell: string): string | undefined {
  return new Map(Object.entries({ bash: BASH, zsh: ZSH, fish: FISH })).get(shell)?.replaceAll('@{', '${');
}
