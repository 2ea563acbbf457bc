// A worktree borrows the checkout's installed packages through links, which lead to read-only places. Before it
// installs any, it gets folders of its own.
import { quoted } from "../base/shell-quote.js";
import type { Scope } from "../policy/scope.js";
import type { Command } from "../policy/shell/command.js";

/** The install puts them all back, from the cache. */
const NODE = `
  find . -name .git -prune -o -name node_modules -type d -prune -print | while IFS= read -r folder; do
    [ -n "$(find "$folder" -maxdepth 2 -type l -lname "$pattern/*" -print -quit)" ] && rm -rf "$folder"
  done`;

/** pip installs only what it is told to, so an environment is copied, with the paths in it changed. */
const PYTHON = `
  find . -name .git -prune -o -name node_modules -prune -o -name pyvenv.cfg -type l -print | while IFS= read -r file; do
    folder=\${file%/*}
    [ -f "$checkout/$file" ] && rm -rf "$folder" && cp -a "$checkout/$folder" "$folder" || continue
    grep -rlIF "$checkout" "$folder/bin" "$folder"/lib/*/site-packages/{*.pth,__editable__*} | while IFS= read -r script; do
      text=$(<"$script") && printf '%s\\n' "\${text//"$checkout"/"$PWD"}" >"$script"
    done
  done`;

/** Yarn rewrites its state, and its map of packages has relative paths, which hold only from the checkout. */
const YARN = `
  for path in .yarn/{install-state.gz,cache,unplugged}; do [ -L $path ] && rm $path && cp -a "$checkout/$path" $path; done
  cmp -s .pnp.cjs "$checkout/.pnp.cjs" && git check-ignore -q .pnp.cjs && YARN_ENABLE_NETWORK=0 yarn install`;

export function ownPackagesScript(commands: Command[], { root, checkout }: Scope): string | undefined {
  if (!checkout) return undefined;
  const changesPackages = ({ hazard, words }: Command) =>
    (hazard?.kind === "install" && !words.some((word) => /^(dlx|create|tool|download|-g)$/.test(word))) ||
    words.slice(1, 4).some((word) => /^(remove|uninstall|rm|prune|dedupe|rebuild)$/.test(word));
  const uses = (programs: RegExp) =>
    commands.some((command) => programs.test(command.name) && changesPackages(command));
  const runsUv = commands.some(({ name, words }) => name === "uv" && words.includes("run"));
  const scripts = [
    commands.some(({ name }) => name === "yarn") ? YARN : [],
    uses(/^(npm|pnpm|yarn|bun)$/) ? NODE : [],
    runsUv || uses(/^(pip[\d.]*|python[\d.]*|uv|poetry|pdm)$/) ? PYTHON : [],
  ].flat();
  const pattern = checkout.replace(/[*?[\\]/g, "\\$&");
  const start = `checkout=${quoted(checkout)}; pattern=${quoted(pattern)}; cd ${quoted(root)} || exit`;
  return scripts.length > 0 ? [start, ...scripts].join("\n") : undefined;
}
