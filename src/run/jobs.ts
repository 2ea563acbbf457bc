import type { JobControl } from "../api/types.js";
import { RetinueError } from "../base/errors.js";
import { oneLine } from "../base/text.js";
import type { Job } from "../exec/job.js";
import type { Jobs } from "../exec/jobs.js";
import type { JobView } from "../protocol/jobs.js";
import type { Agent } from "../team/agent.js";

const OUTPUT_BYTES = 32_000;

/** The person's hold on the commands of a run's agents. */
export class RunJobs implements JobControl {
  /** `agents` gives those that may have any: the lead, and the subagents at work. */
  constructor(private readonly agents: () => Agent[]) {}

  list(): JobView[] {
    return this.agents().flatMap(({ jobs }) => jobs.views());
  }

  async output(id: string): Promise<string> {
    const { jobs, job } = this.#find(id);
    return jobs.lastOutput(job, OUTPUT_BYTES);
  }

  async stop(id: string): Promise<void> {
    const { job } = this.#find(id);
    job.stop("person");
    await job.wait(Number.POSITIVE_INFINITY);
  }

  stopCommand(agent: string): void {
    this.#commandOf(agent).job.stop("person");
  }

  moveToBackground(agent: string): void {
    const { jobs, job } = this.#commandOf(agent);
    jobs.requireRoom();
    job.moveToBackground();
  }

  /** To be called whenever rights may have narrowed. */
  stopWider(): void {
    for (const { jobs, scope } of this.agents()) jobs.narrowTo(scope.sandbox);
  }

  #find(id: string): { jobs: Jobs; job: Job } {
    for (const { jobs } of this.agents()) {
      const job = jobs.find(id);
      if (job) return { jobs, job };
    }
    const known = this.list().map(({ id }) => id);
    throw new RetinueError(
      "invalid_usage",
      `There is no job "${oneLine(id, 60)}". Jobs: ${known.join(", ") || "none"}.`,
    );
  }

  #commandOf(agent: string): { jobs: Jobs; job: Job } {
    const jobs = this.agents().find(({ id }) => id === agent)?.jobs;
    const [job] = jobs?.foreground ?? [];
    if (jobs && job) return { jobs, job };
    throw new RetinueError("invalid_usage", `${oneLine(agent, 60)} is not running a command.`);
  }
}
