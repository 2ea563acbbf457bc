// Git removes all files of a patch before it writes them anew, so one that it cannot write leaves the rest deleted.
// `rm` and `mv` stop half way too. A patch may come from a pipe and a name from the shell, so no forecast knows them.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { isInside, shownPath } from "../../base/paths.js";
import { quoted } from "../../base/shell-quote.js";
import type { Environment } from "../../config/settings.js";
import type { Place } from "../../policy/rules.js";
import type { Command } from "../../policy/shell/command.js";
import { openProxy, type ProxyProgram } from "../proxy-program.js";

export const needsDryRun = ({ git }: Command): boolean => /^(apply|am|rm|mv)$/.test(git?.args[0] ?? "");

const ASK = "retinue-may-write";
const MOST_NAMED = 5;

/**
 * Stands in for git. It lists what the command would change, and runs it only if Retinue finds none of that closed.
 * Its variables start with `_`, so that it changes none that the caller has exported for git's hooks.
 */
const standInAt = (folder: string): string => `#!/usr/bin/env bash
_own=${quoted(folder)}
# An exported SHELLOPTS brings the line's options here.
set +euC
unset -f git
# A wrapper that is further up the PATH may lead back here.
_real=$(PATH=\${PATH##*"$_own:"} type -P git)
PATH=\${PATH//"$_own:"/}
hash -p "$_real" git
_words=("$@") _git=(git) _options=() _limits=() _operands=()
while [[ $1 == -* ]]; do
  case $1 in -[Cc]|--git-dir|--work-tree|--namespace) _git+=("$1"); shift;; esac
  _git+=("$1"); shift
done
_name=$1; shift
case $_name in apply|am|rm|mv) ;; *) exec git "\${_words[@]}";; esac

while (($#)); do
  [[ $_name != a* && $1 =~ ^-[a-z]*n ]] && exec git "\${_words[@]}"
  case $1 in
    --) shift; _operands+=("$@"); break;;
    --check|--cached|--dry-run|--abort|--quit|--show-*|-h|--help) exec git "\${_words[@]}";;
    --stat|--numstat|--summary) [[ " \${_words[*]} " == *" --apply "* ]] || exec git "\${_words[@]}";;
    --ap*|-R|--reverse) ;;
    -p|--directory|--exclude|--include) _limits+=("$1" "$2"); shift;;
    -p[0-9]*|--directory=*|--exclude=*|--include=*) _limits+=("$1");;
    -C|--whitespace|--patch-format|--empty|--quoted-cr) _options+=("$1" "$2"); shift;;
    -?*) _options+=("$1");;
    *) _operands+=("$1");;
  esac
  shift
done

if [[ $_name == am && " \${_options[*]} " =~  (--continue|--resolved|-r|--skip)  ]]; then
  # The rest of the series waits in numbered files.
  _series=$("\${_git[@]}" rev-parse --absolute-git-dir)/rebase-apply
  for _mail in "$_series"/[0-9]*; do
    [[ -f $_mail ]] && ((10#\${_mail##*/} > $(<"$_series/next"))) && _operands+=("$_mail")
  done
  ((\${#_operands[@]})) || exec git "\${_words[@]}"
fi

if [[ $_name == a* ]]; then
  _kept=$(mktemp -d) || exit
  trap 'rm -rf "$_kept"' EXIT
  # What can be read only once is kept for the real run.
  for ((_at = 0; _at < \${#_operands[@]} || _at == 0; _at++)); do
    _source=\${_operands[_at]--}
    if [[ $_source == - || $_source == /dev/stdin ]]; then
      cat >"$_kept/$_at" || exit
      exec <"$_kept/$_at"
    elif [[ -p $_source ]]; then
      cat "$_source" >"$_kept/$_at" || exit
      for _index in "\${!_words[@]}"; do [[ \${_words[_index]} == "$_source" ]] && _words[_index]=$_kept/$_at; done
    else continue; fi
    _operands[_at]=$_kept/$_at
  done
fi

# An alias runs at the top of the tree or, outside a repository, where git does.
_top=$("\${_git[@]}" -c 'alias.top=!pwd -P' top 2>/dev/null)
# In reverse, a patch gives the old names of the files that it renames.
patched() { "$@" --numstat -z; "$@" --numstat -z -R; }
case $_name in
  apply) for _patch in "\${_operands[@]}"; do patched "\${_git[@]}" apply "\${_options[@]}" "\${_limits[@]}" "$_patch"; done;;
  am) mkdir "$_kept/mails" && "\${_git[@]}" mailsplit -b -o"$_kept/mails" "\${_operands[@]}" >/dev/null
    for _mail in "$_kept"/mails/*; do
      "\${_git[@]}" mailinfo "$_kept/message" "$_kept/patch" <"$_mail" >/dev/null &&
        patched git -C "$_top" apply "\${_limits[@]}" "$_kept/patch"
    done;;
  *) [[ $_name == mv ]] && unset "_operands[\${#_operands[@]}-1]"
    ((\${#_operands[@]})) && "\${_git[@]}" ls-files -z --full-name -- "\${_operands[@]}";;
esac 2>/dev/null </dev/null | xargs -0 "$_own/${ASK}" "$_top" || exit 1
git "\${_words[@]}"
`;

export function openDryRun(scratch: string, { root, cwd }: Place, isClosed: (path: string) => boolean): ProxyProgram {
  const proxy = openProxy(scratch, ASK, "exec </dev/null", async ({ args: [top = "", ...names] }) => {
    const paths = new Set(names.map((name) => join(top, name.replace(/^[\d-]+\t[\d-]+\t/, ""))));
    const closed = [...paths].filter((path) => isInside(root, path) && isClosed(path)).slice(0, MOST_NAMED);
    if (closed.length === 0) return { code: 0, stdout: "", stderr: "" };
    // In the system's words, so that the result goes on to say why the file is closed.
    const errors = closed.map((path) => `error: ${shownPath(cwd, path)}: Read-only file system\n`).join("");
    return { code: 1, stdout: "", stderr: `${errors}Git changed nothing. Leave such files out to change the rest.\n` };
  });
  writeFileSync(join(proxy.folder, "git"), standInAt(proxy.folder), { mode: 0o755 });
  return proxy;
}

/** A wrapper starts git, or the line has a function of its own that does so, here or in another shell. */
function mayMissFunction(command: Command): boolean {
  const { name, words, via } = command;
  if (name === "export") return words.includes("-f");
  return via !== undefined && (needsDryRun(command) || (name === "git" && via.name === "command"));
}

/**
 * Leads a line's `commands` to the stand-in. A function serves where the shell itself starts them: on the `PATH`, a program
 * such as CMake would find the stand-in too, and remember it after it is gone. The function is not exported, since
 * scripts take the answer of `command -v git` for a path.
 */
export const withStandIn = (env: Environment, { folder }: ProxyProgram, commands: Command[]) =>
  commands.some(mayMissFunction) || env["BASH_FUNC_git%%"]
    ? { env: { ...env, PATH: `${folder}:${env.PATH}` }, preamble: "" }
    : { env, preamble: `git() { ${quoted(join(folder, "git"))} "$@"; }` };
