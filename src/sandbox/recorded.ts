import { isInside, shownPath } from "../base/paths.js";
import type { JobLink } from "../exec/execute.js";
import { isSameOwner, type ScopedAgent } from "../policy/scope.js";
import type { Changes } from "../workspace/changes.js";
import type { Workspace } from "../workspace/workspace.js";
import type { SecretsLook } from "./late-secrets.js";
import { repeat } from "./repeat.js";

type How = Parameters<Changes["during"]>[3] & {
  writable: readonly string[];
  job: JobLink | undefined;
  /** An unconfined command has no masks to lose. */
  followSecrets?(): Promise<SecretsLook>;
};

/**
 * Runs a command under the record of changes. One that goes to the background is a job from then on, and keeps no
 * owner waiting. What it changed until then is told to its call, and the rest is returned.
 */
export async function recorded<T extends object>(
  workspace: Workspace,
  agent: ScopedAgent,
  { writable, job, followSecrets, ...how }: How,
  run: () => Promise<T>,
): Promise<T & { changed: string[]; changedMeanwhile: string[]; changedEarlier?: string[]; warning?: string }> {
  const { changes } = workspace;
  let asJob: ReturnType<typeof changes.during<T>> | undefined;
  let strays: ReturnType<typeof watchStrayWrites> | undefined;
  let secrets: ReturnType<typeof watchSecrets> | undefined;
  const inForeground = async () => {
    const ending = run();
    const value = await (job ? Promise.race([ending, job.backgrounded]) : ending);
    if (value) return value;
    strays = watchStrayWrites(workspace, agent, (text) => job?.onWarning?.(text));
    secrets = job && followSecrets && watchSecrets(followSecrets(), job, how.gitWrite);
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
  return {
    ...ending,
    ...rest,
    changedEarlier: [...first.changed, ...first.changedMeanwhile],
    ...(warning && { warning }),
  };
}

/** No mask can be added to a running job. A git command is never stopped halfway, and may have written the file. */
function watchSecrets(following: Promise<SecretsLook>, job: JobLink, usesGit = false) {
  const begun = following.catch(() => undefined);
  let summary: string | undefined;
  let hasWarned = false;
  const stop = repeat(async (isOver) => {
    const news = await (await begun)?.();
    if (!news || isOver()) return;
    if (news.mustStop && !usesGit) {
      summary = `It could read ${news.names}. Start it again, and that is masked`;
      job.stop("secret");
    } else if (!hasWarned || news.mustStop) {
      // A job may make keys on and on.
      hasWarned = true;
      job.onWarning?.(`It can read ${news.names}, which came after it began. Unless that is its own, start it again.`);
    }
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
