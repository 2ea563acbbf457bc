// The folders and variables that a hook's command expects.
import { existsSync, mkdirSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { isInside } from "../base/paths.js";
import type { HookBlock } from "../config/hook-blocks.js";
import { realPath } from "../config/place.js";
import { look } from "../files/disk.js";
import type { Scope } from "../policy/scope.js";
import type { CommandGrants } from "../sandbox/grants.js";

const IN_PROJECT = /_PROJECT_DIR\}?["']*\/([\w./-]+)/g;
const IN_HOME = /(?:~|\$HOME|\$\{HOME\})["']*(\/[^\s"';|&<>()]+)|(?<=^|[\s"'=])(\/[^\s"';|&<>()]+)/g;

/** The folder that holds the block's `.claude` or the like, in the agent's own tree. */
function projectFolderOf({ path }: HookBlock, command: string, { root, checkout = root }: Scope) {
  const inner = isInside(checkout, path) ? (/^(.*?)\/\./.exec(`/${relative(checkout, path)}`)?.[1] ?? "") : "";
  const [own, shared] = [join(root, inner), join(checkout, inner)];
  // A script that git ignores is not in a worktree.
  const isOnlyShared = (name = "") => !existsSync(join(own, name)) && existsSync(join(shared, name));
  const needsShared = own !== shared && [...command.matchAll(IN_PROJECT)].some(([, name]) => isOnlyShared(name));
  return { own, project: needsShared ? shared : own };
}

/** What a hook sees beyond the run's sandbox: its own scripts, and its plugin's data. */
function mountsOf(block: HookBlock, command: string, scope: Scope): NonNullable<CommandGrants["mounts"]> {
  const { plugin } = block;
  const { root, home, policy } = scope;
  const named = [...command.matchAll(IN_HOME)]
    .map(([, inHome, absolute = ""]) => (inHome ? join(home, inHome) : absolute))
    .filter(
      (path) =>
        isInside(home, path) &&
        look(realPath(path))?.isFile() &&
        policy.decide("read", realPath(path)).action !== "deny",
    );
  const beside = block.scope === "user" && block.path.startsWith("/") ? ["hooks", "scripts"] : [];
  // Copilot's files of hooks lie in that folder themselves.
  const top = dirname(block.path).replace(/\/hooks$/, "");
  const own = [...beside.map((name) => join(top, name)), ...named, ...(plugin ? [plugin.root] : [])];
  if (plugin) mkdirSync(plugin.data, { recursive: true });
  return (
    [
      ...own.map((path) => ({ path, access: "read" as const })),
      ...(plugin ? [{ path: plugin.data, access: "write" as const }] : []),
      // What lies in the workspace is seen already, under its rules.
    ]
      .filter(({ path }) => existsSync(path) && !isInside(root, realPath(path)) && !isInside(realPath(path), root))
      // A link into a dotfiles folder needs its target too.
      .flatMap((mount) => [...new Set([realPath(mount.path), mount.path])].map((path) => ({ ...mount, path })))
  );
}

export function surroundingsOf(block: HookBlock, command: string, scope: Scope, file: unknown) {
  const { plugin } = block;
  const { own, project } = projectFolderOf(block, command, scope);
  const env = {
    ...Object.fromEntries(["RETINUE", "CLAUDE", "GEMINI", "CURSOR"].map((tool) => [`${tool}_PROJECT_DIR`, project])),
    ...(typeof file === "string" && { CLAUDE_TOOL_FILE_PATH: file, CLAUDE_FILE_PATHS: file }),
    ...(plugin && {
      CLAUDE_PLUGIN_ROOT: plugin.root,
      PLUGIN_ROOT: plugin.root,
      extensionPath: plugin.root,
      CLAUDE_PLUGIN_DATA: plugin.data,
      PLUGIN_DATA: plugin.data,
    }),
  };
  const isCursors = block.tool === "cursor" && block.scope === "user" && !plugin;
  // Cursor starts personal hooks in its own folder. Other commands name their scripts from the project's.
  const cwd = isCursors ? dirname(block.path) : block.scope === "project" ? own : scope.cwd;
  return { env, cwd, mounts: mountsOf(block, command, scope) };
}
