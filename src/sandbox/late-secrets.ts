// A job keeps the mounts that it started with. They cover no file that is made later, and are lost when an editor saves
// a masked file by replacing it.
import { shownPath } from "../base/paths.js";
import { look } from "../files/disk.js";
import { isDotenv } from "../secrets/names.js";
import { isForTests, isKeyFile } from "./crowds.js";
import { pathRightsOf } from "./path-rights.js";
import { SandboxState, type ShellAgent } from "./state.js";

/** What a command that began now would not be shown as it is. Each path has what tells it from another of its name. */
async function withheldFrom(agent: ShellAgent): Promise<Map<string, string>> {
  const { scope, workspace, config } = agent;
  const state = SandboxState.of(agent);
  const grants = { network: false, gitWrite: false, approved: true, onlyReads: true };
  const { unreadable } = await pathRightsOf(scope, workspace, config, grants, state.inHome(agent));
  const sensitive = new Set(workspace.secrets.sensitiveFiles(scope));
  const holdsSecret = (path: string) =>
    isDotenv(path) || sensitive.has(path)
      ? state.masks.withoutSecrets(path).mask?.withheld.length !== 0
      : !isKeyFile(path) || state.masks.kindOfKey(path) !== "public";
  const withheld = new Map<string, string>();
  for (const path of [...unreadable, ...sensitive]) {
    const stats = isForTests(path, scope.root) ? undefined : look(path);
    if (stats && holdsSecret(path)) withheld.set(path, `${stats.ino} ${stats.birthtimeMs}`);
  }
  return withheld;
}

/**
 * Returns the function that tells what has come within a job's reach since it was last called. `mustStop` is false for
 * what the job may well have made for itself, such as a server's key.
 */
export async function followSecrets(agent: ShellAgent) {
  const known = await withheldFrom(agent);
  const masked = new Set(known.keys());
  return async (): Promise<{ names: string; mustStop: boolean } | undefined> => {
    const news = [...(await withheldFrom(agent))].filter(([path, identity]) =>
      known.has(path) ? masked.has(path) && known.get(path) !== identity : true,
    );
    if (news.length === 0) return undefined;
    for (const [path, identity] of news) known.set(path, identity);
    const names = news.slice(0, 5).map(([path]) => shownPath(agent.scope.root, path));
    const mustStop = news.some(([path]) => masked.has(path) || (isDotenv(path) && look(path)?.isFile()));
    return { names: names.join(", "), mustStop };
  };
}
