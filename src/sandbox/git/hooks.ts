// A hook runs code that an agent can edit. While a line may write git's config, each of its hooks therefore runs in a
// sandbox of its own, which may not.
import { symlinkSync } from "node:fs";
import { join, resolve } from "node:path";
import { quoted } from "../../base/shell-quote.js";
import type { Environment } from "../../config/settings.js";
import type { Execution } from "../../exec/execute.js";
import { type Git, settingsAfter } from "../../files/git.js";
import { wordList } from "../../policy/shell/words.js";
import { namesIn } from "../mounts.js";
import { openProxy, type ProxyProgram } from "../proxy-program.js";
import type { GitDirs } from "./mounts.js";

/** A switch may bring these, or a submodule have them. Others run so often that they get a stand-in only if they exist. */
const USUAL_HOOKS = wordList(
  "pre-commit pre-merge-commit prepare-commit-msg commit-msg post-commit pre-rebase post-rewrite post-checkout " +
    "post-merge pre-push",
);

// It leaves the hook its variables and its input in files, and passes on what the hook prints as it comes.
const STAND_IN = `
hook=$(git rev-parse --git-path hooks)/\${0##*/}
[ -x "$hook" ] || exit 0
call=$(mktemp "\${0%/*}/requests/XXXXXXXX") && export -p >"$call" && cat >"$call.in" && mkfifo "$call.out" || exit
exec 3<>"$call.out" 4<"$call.out"
cat <&4 >&2 3>&- &
trap 'exec 3>&-; wait' EXIT
set -- "$call" "$hook" "$@"`;

const RUN_HOOK = '. "$1"; exec <"$1.in" >"$1.out" 2>&1; shift; "$@"';

/** The hooks that need a stand-in: none, in a repository without any. */
export async function hookNamesOf(git: Git, root: string, { common }: GitDirs): Promise<string[]> {
  const query = ["config", "-z", "--show-scope", "--type=path", "--get-all", "core.hooksPath"];
  const fields = await git.fields(root, query, { accepts: (code) => code <= 1 });
  const folder = fields.findLast((_, at) => at % 2 === 1 && fields[at - 1] !== "command");
  const present = namesIn(resolve(root, folder ?? join(common, "hooks"))).filter((name) => /^\w+-[\w-]+$/.test(name));
  return folder || present.length > 0 ? [...new Set([...USUAL_HOOKS, ...present])] : [];
}

/** `run` runs a script where the config is read-only. The result's `env` sends git to the stand-ins. */
export function openHooks(
  names: string[],
  scratch: string,
  env: Environment,
  run: (script: string, signal: AbortSignal) => Promise<Execution>,
): ProxyProgram & { env: Environment } {
  const stop = new AbortController();
  let running: Promise<Execution> | undefined;
  const prelude = `GIT_CONFIG_COUNT=${Number(env.GIT_CONFIG_COUNT) || 0}${STAND_IN}`;
  const proxy = openProxy(scratch, "hook", prelude, async ({ cwd, args }) => {
    running = run(`cd ${quoted(cwd)} || exit; set -- ${args.map(quoted).join(" ")}; ${RUN_HOOK}`, stop.signal);
    const { exitCode, output } = await running;
    return { code: exitCode ?? 1, stdout: "", stderr: output };
  });
  for (const name of names) symlinkSync("hook", join(proxy.folder, name));
  return {
    ...proxy,
    env: settingsAfter(env, [["core.hooksPath", proxy.folder]]),
    async close() {
      stop.abort();
      await running?.catch(() => {});
      await proxy.close();
    },
  };
}
