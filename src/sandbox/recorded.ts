import type { JobLink } from "../exec/execute.js";
import type { ScopedAgent } from "../policy/scope.js";
import type { Changes } from "../workspace/changes.js";

type How = Parameters<Changes["during"]>[3];

/**
 * Runs a command under the record of changes. One that goes to the background is a job from then on, and keeps no
 * owner waiting. What it changed until then is told to its call, and the rest is returned.
 */
export async function recorded<T extends object>(
  changes: Changes,
  agent: ScopedAgent,
  { writable, job, ...how }: How & { writable: readonly string[]; job: JobLink | undefined },
  run: () => Promise<T>,
): Promise<T & { changed: string[]; changedMeanwhile: string[] }> {
  let asJob: ReturnType<typeof changes.during<T>> | undefined;
  const inForeground = async () => {
    const ending = run();
    const value = await (job ? Promise.race([ending, job.backgrounded]) : ending);
    if (value) return value;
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
  const { value: ending, ...rest } = await asJob;
  return { ...ending, ...rest };
}
