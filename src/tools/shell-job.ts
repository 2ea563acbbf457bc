import * as z from "zod/mini";
import { described } from "../base/schema.js";
import { oneLine } from "../base/text.js";
import type { Job } from "../exec/job.js";
import type { Jobs } from "../exec/jobs.js";
import { optionalCount } from "./arguments.js";
import { outputBytesOf, refuseMarkIn, SHELL_TOOL } from "./shell-result.js";
import { type Caller, defineTool, ToolError } from "./tool.js";

export const SHELL_JOB = "shell_job";

const [UNTIL_SECONDS, REPLY_MS, SETTLE_MS] = [60, 1000, 100];
const MOST_UNREAD_INPUT = 1 << 20;
const END_OF_INPUT = "\x04";

/** What it reads, it runs. */
const IS_SHELL = /^\s*(?:exec\s+)?(?:\S*\/)?(?:ba|da|z|k)?sh(?:\s+-\S+)*\s*$/;

const input = z.object({
  id: z.string(),
  wait_seconds: z.optional(z.number()),
  until: z.optional(described(z.string(), `Wait for this text, ${UNTIL_SECONDS} s by default`)),
  input: z.optional(described(z.string(), "A line for stdin")),
  stop: z.optional(z.boolean()),
  max_output_bytes: optionalCount,
});

function jobOf(id: string, { jobs }: Caller): { job: Job; jobs: Jobs } {
  const job = jobs?.find(/^\d+$/.test(id) ? `job-${id}` : id);
  if (job && jobs) return { job, jobs };
  const known = jobs?.views().map(({ id, command }) => `${id} (${oneLine(command, 60)})`) ?? [];
  const remedy = known.length > 0 ? `Yours: ${known.join(", ")}.` : "Start one with background: true.";
  throw new ToolError("not_found", `You have no job "${oneLine(id, 60)}". ${remedy}`);
}

function send(job: Job, text: string): void {
  const { input } = job;
  if (!input?.writable) {
    const why = job.ending
      ? "has ended"
      : job.startsInBackground
        ? "has had the end of its input"
        : "began with no input";
    throw new ToolError("no_input", `${job.id} ${why}. Start it again with background: true.`);
  }
  if (input.writableLength + text.length > MOST_UNREAD_INPUT) {
    throw new ToolError("too_large", `A job can have 1 MB of unread input. Give ${job.id} a file instead.`);
  }
  if (text.endsWith(END_OF_INPUT)) input.end(text.slice(0, -1), () => input.destroy());
  else input.write(text.endsWith("\n") ? text : `${text}\n`);
}

/** Gives the test of whether the unread output has any of the texts that `|` parts, in any case. */
function lookFor(until: string, job: Job): () => boolean {
  const texts = [until, ...until.split("|")].map((text) => text.trim().toLowerCase()).filter(Boolean);
  let from = job.readUpTo;
  let isFound = false;
  return () => {
    const unread = isFound ? "" : job.log.since(from).toLowerCase();
    // Colours may lie within the text, and it may come in two pieces.
    from = Math.max(from, job.log.end - until.length - 1000);
    isFound ||= texts.some((text) => unread.includes(text));
    return isFound;
  };
}

export const shellJob = defineTool({
  name: SHELL_JOB,
  description: "Get a background job's new output, after sending input, waiting or stopping it.",
  input,
  unlisted: ["max_output_bytes"],
  key: "bash",
  offeredWith: SHELL_TOOL,
  isMessaging: true,
  sideEffects: true,
  waits: true,

  // Input steers a job with all of its rights, so it is judged as starting it was.
  access({ id, input }, caller) {
    const { spec } = jobOf(id, caller).job;
    if (!input) return [{ key: SHELL_JOB, subject: id }];
    refuseMarkIn(input, "input");
    return [...spec.access, ...(IS_SHELL.test(spec.command) ? [{ key: "bash", subject: input }] : [])];
  },
  preview: ({ id, input = "" }) => `+++ input of ${id}\n${input.replace(/^/gm, "+")}\n`,

  async run({ id, wait_seconds, until, input, stop, max_output_bytes }, { caller, signal, stream }) {
    const { job, jobs } = jobOf(id, caller);
    const isFound = until ? lookFor(until, job) : undefined;
    const before = job.log.end;
    let streamed = before;
    const wait = (ms: number, holds?: () => boolean) =>
      job.wait(Math.min(ms, caller.remainingMs()), signal, () => {
        stream(job.log.since(streamed));
        streamed = job.log.end;
        return holds?.() === true || (jobs.isWanted() && !stop);
      });
    job.watchers++;
    try {
      // Models fill in parameters that they do not mean, so an empty line has to be spelt "\n".
      if (input) send(job, input);
      if (wait_seconds || until) await wait((wait_seconds || UNTIL_SECONDS) * 1000, isFound);
      else if (input) await wait(REPLY_MS, () => job.log.end > before);
      // The rest of the line, or of the answer, is on its way.
      if (input || isFound?.()) await wait(SETTLE_MS);
      if (stop) {
        job.stop("agent");
        await job.wait(Number.POSITIVE_INFINITY);
      }
      if (!job.ending) await job.findPorts();
    } finally {
      job.watchers--;
    }
    const missed = isFound && !isFound() ? `\n[Its new output does not hold "${oneLine(until ?? "", 100)}"]` : "";
    return (await jobs.read(job, outputBytesOf(caller, max_output_bytes))) + missed;
  },
});
