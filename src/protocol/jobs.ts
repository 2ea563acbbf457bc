/** A port that a job listens on, and where the person's machine reaches it. */
export interface ForwardedPort {
  port: number;
  url: string;
}

/** A command that runs, or ran, in the background. */
export interface JobView {
  /** Such as `job-2`; unique within the run. */
  id: string;
  agent: string;
  command: string;
  /** In milliseconds since the epoch. */
  startedAt: number;
  /** How it ended, in words. Absent while it runs. */
  ending?: string;
  /** `null` when it was stopped or killed. */
  exitCode?: number | null;
  ports: ForwardedPort[];
}

/** How a URL names the agent's `localhost`, as a pattern. Servers often print the last of these. */
export const LOCALHOST = String.raw`(?:localhost|127\.0\.0\.1|\[::1\]|0\.0\.0\.0)`;
