// Git removes every file that a patch changes, and then writes them anew. If it cannot write one, the rest stay deleted.
import type { Words } from "../../policy/shell/words.js";

/**
 * A patch may come from a pipe, or from earlier in the line, so only the shell can look at it in time. Read in
 * reverse, it gives the old names of renamed files. A path that its mode alone would let us write is on a closed mount.
 */
const CHECKING_GIT = `git() (
  { set +eux; } 2>/dev/null;
  at=1 options=() patches=() input= refused=;
  while [[ \${!at} == -* ]]; do [[ \${!at} == -[Cc] ]] && ((at++)); ((at++)); done;
  [[ \${!at} == apply || \${!at} == am ]] || exec git "$@";
  git=(command git "\${@:1:at-1}");
  for word in "\${@:at+1}"; do
    case $word in
      --check|--cached|--*stat|--summary|--continue|-r|--resolved|--skip|--abort|--quit|--show-*|/dev/*) exec git "$@";;
      -p[0-9]*|--directory=*|--exclude=*|--include=*) options+=("$word");;
      -p|--directory|--exclude|--include) exec git "$@";;
      -*) ;;
      *) [[ -p $word ]] && exec git "$@"; patches+=("$word");;
    esac;
  done;
  if [[ \${#patches[@]} == 0 ]]; then
    input=$(mktemp) || exec git "$@";
    cat >"$input" || exit;
    patches=("$input");
    exec <"$input";
  fi;
  top=$("\${git[@]}" rev-parse --show-toplevel 2>/dev/null) || top=.;
  isClosed() { [[ ! -w $1 && -O $1 && -n $(find "$1" -prune ! -type l -perm -200) ]]; };
  while IFS= read -rd '' entry; do
    name=\${entry#*$'\\t'*$'\\t'};
    folder=$top/$name;
    folder=\${folder%/*};
    while [[ $folder && ! -e $folder ]]; do folder=\${folder%/*}; done;
    if isClosed "$top/$name" || isClosed "$folder"; then refused=$name; break; fi;
  done < <(for way in --no-reverse --reverse; do
    "\${git[@]}" apply --numstat -z $way "\${options[@]}" "\${patches[@]}" 2>/dev/null;
  done);
  [[ $input ]] && rm -f "$input";
  [[ $refused ]] || exec git "$@";
  printf 'error: %s: Read-only file system\\nNothing was applied. With --exclude=PATH, the rest of the patch can be.\\n' "$refused" >&2;
  exit 1;
); `.replace(/\n */g, " ");

/** Shell code for the start of a line, with which its git commands apply a patch whole or not at all. */
export const patchCheckFor = (calls: Words[]): string =>
  calls.some(([name]) => name === "apply" || name === "am") ? CHECKING_GIT : "";
