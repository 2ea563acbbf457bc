import { isInside, shownPath } from "../base/paths.js";
import type { JobLink } from "../exec/execute.js";
import { isSameOwner, type ScopedAgent } from "../policy/scope.js";
import type { Changes } from "../workspace/changes.js";
import type { Workspace } from "../workspace/workspace.js";
import type { ShellAgent } from "./state.js";

type How = Parameters<Changes["during"]>[3];

/**
 * Runs a command under the record of changes. One that goes to the background is a job from then on, and keeps no
 * owner waiting. What it changed until then is told to its call, and the rest is returned.
 */
export async function recorded<T extends object>(
  workspace: Workspace,
  /** An unconfined command has only a scope. */
  agent: ScopedAgent | ShellAgent,
  { writable, job, ...how }: How & { writable: readonly string[]; job: JobLink | undefined },
  run: () => Promise<T>,
): Promise<T & { changed: string[]; changedMeanwhile: string[]; warning?: string }> {
  const { changes } = workspace;
  let asJob: ReturnType<typeof changes.during<T>> | undefined;
  let strays: ReturnType<typeof watchStrayWrites> | undefined;
  let secrets: ReturnType<typeof watchSecrets> | undefined;
  const inForeground = async () => {
    const ending = run();
    const value = await (job ? Promise.race([ending, job.backgrounded]) : ending);
    if (value) return value;
    strays = watchStrayWrites(workspace, agent, (text) => job?.onWarning?.(text));
    secrets = job && "config" in agent ? watchSecrets(agent, job, how.gitWrite) : undefined;
    // The two overlap, so that no change falls between them.
    await new Promise<void>((begun) => {
      const carryOn = () => {
        begun();
        return ending;
      };
      asJob = changes.during(agent, writable, carryOn, { ...how, background: true, onChange: strays?.onChange });
      asJob.catch(() => begun());
    });
  };
  const { value, ...first } = await changes.during(agent, writable, inForeground, how);
  if (!asJob) return { ...(value as T), ...first };
  await secrets?.begun;
  job?.detach(first);
  const { value: ending, ...rest } = await asJob.finally(() => {
    strays?.stop();
    secrets?.stop();
  });
  const warning = [strays?.summary(), secrets?.summary()].filter(Boolean).join(". ");
  return { ...ending, ...rest, ...(warning && { warning }) };
}

const LOOK_MS = 500;

/** Calls `look` from time to time, until the returned function is called. */
function repeat(look: (isOver: () => boolean) => Promise<void>): () => void {
  let isOver = false;
  const turn = async () => {
    const start = performance.now();
    await look(() => isOver).catch(() => {});
    // A tree that is not watched has to be swept.
    if (!isOver) timer = setTimeout(turn, Math.max(LOOK_MS, 20 * (performance.now() - start))).unref();
  };
  let timer = setTimeout(turn, LOOK_MS).unref();
  return () => {
    isOver = true;
    clearTimeout(timer);
  };
}

/** No mask can be added to a running job. A git command is never stopped halfway, and may have written the file. */
function watchSecrets(agent: ShellAgent, job: JobLink, usesGit = false) {
  const begun = import("./late-secrets.js").then(({ followSecrets }) => followSecrets(agent)).catch(() => undefined);
  let summary: string | undefined;
  const stop = repeat(async (isOver) => {
    const news = await (await begun)?.();
    if (!news || isOver()) return;
    if (!news.mustStop || usesGit) {
      return job.onWarning?.(`It can read ${news.names}, which came after it began. Start it again to hide that.`);
    }
    summary = `It could read ${news.names}. Start it again, and that is masked`;
    job.stop("secret");
  });
  return { begun, stop, summary: () => summary };
}

/** A job keeps the mounts that it started with, so nothing keeps it out of what others come to own. */
function watchStrayWrites(workspace: Workspace, { owner, scope }: ScopedAgent, warn: (text: string) => void) {
  const { ownership } = workspace;
  const strays = new Map<string, string>();
  const warned = new Set<string>();
  const claims = ownership.follow();
  const worded = (found: [path: string, agent: string][]) => {
    const names = found.slice(0, 20).map(([path, agent]) => `${shownPath(scope.root, path)} (${agent})`);
    return `It may have changed files that other agents owned: ${names.join(", ")}`;
  };
  const stopLooking = repeat(async (isOver) => {
    const released = [...claims.made].filter((claim) => !ownership.holds(claim));
    if (claims.made.size > 0) await workspace.loadedTracker?.catchUp().catch(() => {});
    for (const claim of released) claims.made.delete(claim);
    if (isOver()) return;
    // Once for each owner, as a watcher may write on and on.
    const news = [...strays].filter(([, agent]) => !warned.has(agent));
    for (const [, agent] of news) warned.add(agent);
    if (news.length > 0) warn(worded(news));
  });
  return {
    onChange(path: string) {
      const claim = [...claims.made].findLast(({ paths }) => paths.some((owned) => isInside(owned, path)));
      if (claim && !isSameOwner(claim.owner, owner)) strays.set(path, claim.owner.agent);
    },
    stop() {
      stopLooking();
      claims.stop();
    },
    summary: () => (strays.size > 0 ? worded([...strays]) : undefined),
  };
}
