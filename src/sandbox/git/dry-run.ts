// Git removes all files of a patch before it writes them anew, so one that it cannot write leaves the rest deleted.
// `rm` and `mv` stop half way too. A patch may come from a pipe and a name from the shell, so no forecast knows them.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { isInside, shownPath } from "../../base/paths.js";
import { quoted } from "../../base/shell-quote.js";
import type { Place } from "../../policy/rules.js";
import type { Words } from "../../policy/shell/words.js";
import { openProxy, type ProxyProgram } from "../proxy-program.js";

export const needsDryRun = ([name = ""]: Words): boolean => /^(apply|am|rm|mv)$/.test(name);

const ASK = "retinue-may-write";
const MOST_NAMED = 5;

/** Stands in for git. It lists what the command would change, and runs it only if Retinue finds none of that closed. */
const standInAt = (folder: string): string => `#!/usr/bin/env bash
own=${quoted(folder)}
PATH=\${PATH//"$own:"/}
words=("$@") git=(git) options=() limits=() operands=()
while [[ $1 == -* ]]; do
  case $1 in -[Cc]|--git-dir|--work-tree|--namespace) git+=("$1"); shift;; esac
  git+=("$1"); shift
done
name=$1; shift
case $name in apply|am|rm|mv) ;; *) exec git "\${words[@]}";; esac

while (($#)); do
  case $1 in
    --) shift; operands+=("$@"); break;;
    --check|--cached|-n|--dry-run|--abort|--quit|--show-*|-h|--help) exec git "\${words[@]}";;
    --stat|--numstat|--summary) [[ " \${words[*]} " == *" --apply "* ]] || exec git "\${words[@]}";;
    --ap*|-R|--reverse) ;;
    -p|--directory|--exclude|--include) limits+=("$1" "$2"); shift;;
    -p[0-9]*|--directory=*|--exclude=*|--include=*) limits+=("$1");;
    -C|--whitespace|--patch-format|--empty|--quoted-cr) options+=("$1" "$2"); shift;;
    -?*) options+=("$1");;
    *) operands+=("$1");;
  esac
  shift
done

if [[ $name == am && " \${options[*]} " =~  (--continue|--resolved|-r|--skip)  ]]; then
  # The rest of the series waits in numbered files.
  series=$("\${git[@]}" rev-parse --absolute-git-dir)/rebase-apply
  for mail in "$series"/[0-9]*; do
    [[ -f $mail ]] && ((10#\${mail##*/} > $(<"$series/next"))) && operands+=("$mail")
  done
  ((\${#operands[@]})) || exec git "\${words[@]}"
fi

kept=$(mktemp -d) || exit
trap 'rm -rf "$kept"' EXIT
if [[ $name == a* ]]; then
  # What can be read only once is kept for the real run.
  for ((at = 0; at < \${#operands[@]} || at == 0; at++)); do
    source=\${operands[at]--}
    if [[ $source == - || $source == /dev/stdin ]]; then
      cat >"$kept/$at" || exit
      exec <"$kept/$at"
    elif [[ -p $source ]]; then
      cat "$source" >"$kept/$at" || exit
      for index in "\${!words[@]}"; do [[ \${words[index]} == "$source" ]] && words[index]=$kept/$at; done
    else continue; fi
    operands[at]=$kept/$at
  done
fi

# An alias runs at the top of the tree or, outside a repository, where git does.
top=$("\${git[@]}" -c 'alias.top=!pwd -P' top 2>/dev/null)
# In reverse, a patch gives the old names of the files that it renames.
patched() { "$@" --numstat -z; "$@" --numstat -z -R; }
case $name in
  apply) for patch in "\${operands[@]}"; do patched "\${git[@]}" apply "\${options[@]}" "\${limits[@]}" "$patch"; done;;
  am) mkdir "$kept/mails" && "\${git[@]}" mailsplit -b -o"$kept/mails" "\${operands[@]}" >/dev/null
    for mail in "$kept"/mails/*; do
      "\${git[@]}" mailinfo "$kept/message" "$kept/patch" <"$mail" >/dev/null &&
        patched git -C "$top" apply "\${limits[@]}" "$kept/patch"
    done;;
  *) [[ $name == mv ]] && unset "operands[\${#operands[@]}-1]"
    ((\${#operands[@]})) && "\${git[@]}" ls-files -z --full-name -- "\${operands[@]}";;
esac 2>/dev/null </dev/null | xargs -0 "$own/${ASK}" "$top" || exit 1
git "\${words[@]}"
`;

/** Its folder must come first on the command's `PATH`. */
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
