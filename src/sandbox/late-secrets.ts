// A job keeps the mounts that it started with. They cover no file that is made later, and are lost when an editor saves
// a masked file by replacing it.
import { dirname, join } from "node:path";
import { shownPath } from "../base/paths.js";
import { waits } from "../exec/waits.js";
import { look, smallFile } from "../files/disk.js";
import { DEFAULTS } from "../policy/rulebook.js";
import { MOST_SECRET_BYTES } from "../secrets/files.js";
import { isDotenv, isSecretFile, isSensitiveFile } from "../secrets/names.js";
import { isForTests, isKeyFile } from "./crowds.js";
import { namesIn } from "./mounts.js";
import { pathRightsOf } from "./path-rights.js";
import type { MountPlan } from "./plan.js";
import { SandboxState, type ShellAgent } from "./state.js";

/** Tells what has come within a job's reach since it was last called. */
export type SecretsLook = () => Promise<{ names: string; mustStop: boolean } | undefined>;

const linesOf = (text: string): string[] => text.replace(/^\xef\xbb\xbf/, "").split(/[\r\n]+/);
const linesAt = (path: string): string[] => linesOf(smallFile(path, MOST_SECRET_BYTES)?.toString("latin1") ?? "");

const isTemplate = (name: string): boolean =>
  /env/i.test(name) && /example|sample|template|tmpl|dist/i.test(name) && !isSecretFile(name) && !isSensitiveFile(name);

/** The lines that a new command would not be shown, and that no template beside it holds. A path stands for all. */
function secretsIn(path: string, agent: ShellAgent): string[] {
  const { masks } = SandboxState.of(agent);
  const { action, rule } = agent.scope.policy.decide("read", path);
  if (action === "deny" && rule?.source !== DEFAULTS) return [path];
  if (isKeyFile(path)) return masks.kindOfKey(path) === "public" ? [] : [path];
  const mask = isDotenv(path) || isSensitiveFile(path) ? masks.withoutSecrets(path).mask : undefined;
  if (!mask) return [path];
  if (mask.withheld.length === 0) return [];
  const folder = dirname(path);
  const templates = namesIn(folder).filter(isTemplate);
  const open = new Set([...linesOf(mask.text), ...templates.flatMap((name) => linesAt(join(folder, name)))]);
  return linesAt(path).filter((line) => line && !open.has(line));
}

/** For a command that goes to the background now, and whose mounts were planned at the time `since`. */
export function followSecrets(agent: ShellAgent, { masked, table }: MountPlan, since: number): SecretsLook {
  const { scope, workspace, config } = agent;
  const grants = { network: false, gitWrite: false, approved: true, onlyReads: true };
  const begun = Date.now() + 1;
  const identityOf = (path: string) => {
    const stats = look(path);
    const isLate = stats && since < stats.birthtimeMs && stats.birthtimeMs <= begun;
    return isLate ? undefined : `${stats?.ino} ${stats?.birthtimeMs}`;
  };
  const identities = new Map([...masked.keys()].map((path) => [path, identityOf(path) ?? "replaced"]));
  const known = new Set<string>();
  let isFirst = true;

  return async () => {
    const { unreadable } = await pathRightsOf(scope, workspace, config, grants, SandboxState.of(agent).inHome(agent));
    const news: string[] = [];
    for (const path of new Set([...unreadable, ...workspace.secrets.sensitiveFiles(scope)])) {
      const stats = isForTests(path, scope.root) ? undefined : look(path);
      const isCovered = masked.has(path)
        ? identityOf(path) === identities.get(path)
        : table.accessTo(path) === "hidden";
      if (!stats || isCovered) continue;
      const count = known.size;
      for (const secret of secretsIn(path, agent)) known.add(`${path}\0${secret}`);
      // Such as the credentials that the person let it have.
      const wasShown = isFirst && !masked.has(path) && stats.ctimeMs <= since;
      if (known.size > count && !wasShown) news.push(path);
    }
    isFirst = false;
    if (news.length === 0) return undefined;
    // Nothing tells who made a file. A key may well be the job's own, and so may the settings that come as it starts.
    const isStarting = waits.ownSecretsMs > Math.max(0, Date.now() - begun);
    const stopping = news.filter((path) => masked.has(path) || (!isStarting && isDotenv(path) && look(path)?.isFile()));
    const names = (stopping.length > 0 ? stopping : news).slice(0, 5).map((path) => shownPath(scope.root, path));
    return { names: names.join(", "), mustStop: stopping.length > 0 };
  };
}
