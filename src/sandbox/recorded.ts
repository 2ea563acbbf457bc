import { join } from "node:path";
import { isInside } from "../base/paths.js";
import type { JobLink } from "../exec/execute.js";
import { isSameOwner, type ScopedAgent } from "../policy/scope.js";
import type { Changes } from "../workspace/changes.js";
import type { Workspace } from "../workspace/workspace.js";

type How = Parameters<Changes["during"]>[3];

/**
 * Runs a command under the record of changes. One that goes to the background is a job from then on, and keeps no
 * owner waiting. What it changed until then is told to its call, and the rest is returned.
 */
export async function recorded<T extends object>(
  { changes, ownership }: Workspace,
  agent: ScopedAgent,
  { writable, job, ...how }: How & { writable: readonly string[]; job: JobLink | undefined },
  run: () => Promise<T>,
): Promise<T & { changed: string[]; changedMeanwhile: string[]; warning?: string }> {
  let asJob: ReturnType<typeof changes.during<T>> | undefined;
  let claimsSince: ReturnType<typeof ownership.follow> | undefined;
  const inForeground = async () => {
    const ending = run();
    const value = await (job ? Promise.race([ending, job.backgrounded]) : ending);
    if (value) return value;
    claimsSince = ownership.follow();
    // The two overlap, so that no change falls between them.
    await new Promise<void>((begun) => {
      const carryOn = () => {
        begun();
        return ending;
      };
      asJob = changes.during(agent, writable, carryOn, { ...how, background: true });
      asJob.catch(() => begun());
    });
  };
  const { value, ...first } = await changes.during(agent, writable, inForeground, how);
  if (!asJob) return { ...(value as T), ...first };
  job?.detach(first);
  const { value: ending, ...rest } = await asJob.finally(claimsSince);
  // A job keeps the mounts that it started with, so nothing kept it out of what others came to own.
  const others = (claimsSince?.() ?? []).filter(({ owner }) => !isSameOwner(owner, agent.owner));
  const owned = [...rest.changed, ...rest.changedMeanwhile].flatMap((name) => {
    const claim = others.find(({ paths }) => paths.some((path) => isInside(path, join(agent.scope.root, name))));
    return claim ? `${name} (${claim.owner.agent})` : [];
  });
  const warning = `It may have changed files that other agents owned: ${owned.slice(0, 20).join(", ")}`;
  return { ...ending, ...rest, ...(owned.length > 0 && { warning }) };
}
