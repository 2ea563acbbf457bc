import { Refused } from "../base/errors.js";
import { oneLine } from "../base/text.js";
import type { SandboxMode } from "../protocol/calls.js";
import type { RecordedEvent } from "../protocol/events.js";
import { type JobView, LOCALHOST } from "../protocol/jobs.js";
import type { Job, JobEnding } from "./job.js";
import type { Redact } from "./job-log.js";

const OWN_URL = new RegExp(`^https?://${LOCALHOST}:(\\d+)/`);

/** For one agent: how many may run at once, and how many that have ended are kept. */
export const MOST_JOBS = 16;

const MAIL_BYTES = 4000;

/** What jobs need of their agent. */
export interface JobOwner {
  id: string;
  nextJobId(): string;
  record(event: RecordedEvent): void;
  /** Sends it mail. */
  tell(text: string): void;
  /** Whether the person has said something that it has not read. */
  isWanted(): boolean;
  redact: Redact;
}

const bracketed = (notes: string[]): string[] => notes.map((note) => `[${note}]`);

/** One agent's commands: those that it waits for, and its background jobs. */
export class Jobs {
  readonly foreground = new Set<Job>();
  readonly #background = new Map<string, Job>();
  readonly #unsettled = new Set<Promise<void>>();

  constructor(private readonly owner: JobOwner) {}

  get live(): Job[] {
    return [...this.#background.values()].filter(({ ending }) => !ending);
  }

  /** A call that waits for a job gives way to the person. */
  isWanted(): boolean {
    return this.owner.isWanted();
  }

  /** Has the calls that wait look again. */
  wake(): void {
    for (const job of this.live) job.changed.notify();
  }

  find(id: string): Job | undefined {
    return this.#background.get(id);
  }

  /** The port of the machine's that leads to a URL, if a job serves it on the agent's `localhost`. */
  portFor(url: string): string | undefined {
    const port = Number(OWN_URL.exec(url)?.[1]);
    const served = this.live.flatMap(({ spec, ports }) => (spec.sharesLocalhost ? ports : []));
    return served.find((each) => each.port === port)?.url.replace(/.*:/, "");
  }

  views(): JobView[] {
    return [...this.#background.values()].map(({ id, spec, startedAt, ending, ports }) => ({
      id,
      agent: this.owner.id,
      command: spec.command,
      startedAt,
      ports,
      ...(ending && { ending: ending.words, exitCode: ending.facts.command?.exitCode ?? null }),
    }));
  }

  requireRoom(): void {
    if (this.live.length >= MOST_JOBS)
      throw new Refused(`An agent can have ${MOST_JOBS} jobs at once. Stop one first.`);
  }

  /** Takes on a command that has gone to the background. `ending` never rejects. */
  adopt(job: Job, ending: Promise<JobEnding>): void {
    const { owner } = this;
    const ended = [...this.#background.values()].filter(({ ending }) => ending);
    for (const { id } of ended.slice(0, -MOST_JOBS)) this.#background.delete(id);
    job.id = owner.nextJobId();
    this.#background.set(job.id, job);
    const about = { agent: owner.id, job: job.id };
    owner.record({ type: "job_started", ...about, command: job.spec.command });
    job.onPorts = () => job.ports.length > 0 && owner.record({ type: "job_listening", ...about, ports: job.ports });
    job.onPorts();
    job.onWarning = (text) => {
      const message = `${job.id} is still running: ${oneLine(job.spec.command, 200)}. ${text}`;
      owner.record({ type: "notice", agent: owner.id, message });
      owner.tell(message);
    };
    const settled: Promise<void> = ending
      .then(async (ending) => {
        job.end(ending);
        const isKnown = job.watchers > 0 || job.stoppedBy === "agent" || job.stoppedBy === "end";
        const withAgent = job.stoppedBy === "end" || undefined;
        const mail = isKnown ? undefined : await this.read(job, MAIL_BYTES);
        owner.record({ type: "job_ended", ...about, ending: ending.words, withAgent, facts: ending.facts });
        if (mail) owner.tell(`${job.id} has ended: ${oneLine(job.spec.command, 200)}\n${mail}`);
      })
      .finally(() => this.#unsettled.delete(settled));
    this.#unsettled.add(settled);
  }

  /** The output that its agent has not read, and how the job stands. */
  async read(job: Job, bytes: number): Promise<string> {
    const { ending } = job;
    const { text, next } = await this.#output(job, job.readUpTo, bytes);
    job.readUpTo = next;
    const ports = job.ports.map(({ port, url }) =>
      job.spec.sharesLocalhost
        ? `It listens on localhost:${port}. For the person, and for commands with network access, that is ${url}`
        : `It listens at ${url} on the machine's network, which a command reaches with network: true`,
    );
    const state = ending
      ? [`${job.id}: ${ending.words}`, ...ending.notes]
      : [`${job.id} is running`, ...ports, ...(job.spec.caveat ? [job.spec.caveat] : [])];
    return [text.trimEnd(), ...bracketed(state)].filter(Boolean).join("\n");
  }

  /** For the person. It does not count as read. */
  async lastOutput(job: Job, bytes: number): Promise<string> {
    return (await this.#output(job, 0, bytes)).text;
  }

  /** A command keeps the rights that it started with, so those that are wider than `mode` must go. */
  narrowTo(mode: SandboxMode): void {
    const isWider = ({ spec }: Job) =>
      spec.sandbox !== mode && (mode === "read-only" || spec.sandbox === "danger-full-access");
    for (const job of [...this.foreground, ...this.live].filter(isWider)) job.stop("rights");
  }

  /** Stops every job and forgets them. Resolves once they are gone and on record. */
  async end(): Promise<void> {
    for (const job of this.live) job.stop("end");
    await Promise.all(this.#unsettled);
    this.#background.clear();
  }

  #output(job: Job, place: number, bytes: number): Promise<{ text: string; next: number }> {
    return job.log
      .read(place, bytes, this.owner.redact)
      .catch(() => ({ text: "[The output is withheld, as it could not be checked for secrets]", next: place }));
  }
}
