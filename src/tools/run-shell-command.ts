import { statSync } from "node:fs";
import * as z from "zod/mini";
import { onAbort } from "../base/async.js";
import { messageOf } from "../base/errors.js";
import { shownPath } from "../base/paths.js";
import { described } from "../base/schema.js";
import { quoted } from "../base/shell-quote.js";
import { Job, type JobEnding } from "../exec/job.js";
import { waits } from "../exec/waits.js";
import { realPathOf } from "../files/locate.js";
import { policyOf } from "../policy/policy.js";
import type { Scope } from "../policy/scope.js";
import { entersCheckout } from "../policy/worktrees.js";
import type { Access } from "../protocol/calls.js";
import { LEAD } from "../protocol/events.js";
import type { Backend } from "../sandbox/backend.js";
import { grantsFor, hasFullAccess, limitOf, mayUseNetwork } from "../sandbox/grants.js";
import { shellOf } from "../sandbox/shells.js";
import { optionalCount, systemText } from "./arguments.js";
import { encodingFor } from "./files/text.js";
import { endingOf, hintsFor, outputBytesOf, refuseMarkIn, SHELL_TOOL } from "./shell-result.js";
import { type Caller, defineTool, type ToolContext, ToolError, type ToolOutput } from "./tool.js";

/** Linux takes 128 KiB in one argument. */
const LONGEST_COMMAND_BYTES = 120_000;

const NO_LASTING_LOCALHOST =
  "On this machine each command has a localhost of its own. To reach a server, start it and call it with network: true";

const NO_GRANTS = { network: false, gitWrite: false };

const input = z.object({
  command: z.string().check(
    z.refine((command) => command.trim() !== "", "is empty"),
    z.refine((command) => !command.includes("\0"), "holds a NUL character"),
    z.refine(
      (command) => Buffer.byteLength(command) <= LONGEST_COMMAND_BYTES,
      `is over ${LONGEST_COMMAND_BYTES} bytes: put it in a file with write_file, and run that`,
    ),
  ),
  workdir: z.optional(systemText),
  background: z.optional(described(z.boolean(), "Keep it running as a job, e.g. a server")),
  timeout_seconds: z.optional(z.number().check(z.refine((seconds) => seconds > 0, "must be more than 0"))),
  network: z.optional(described(z.boolean(), "Ask for network access")),
  credentials: z.optional(described(z.boolean(), "Ask for package registry logins")),
  outside_sandbox: z.optional(described(z.boolean(), "Ask a person to run it unconfined")),
  background_after_seconds: z.optional(z.number()),
  max_output_bytes: optionalCount,
});

type Args = z.infer<typeof input>;

/** The sandbox that a command runs in or, if it needs a person to run without one, why. */
async function placeOf(args: Args, { scope, env }: Caller): Promise<{ backend?: Backend; needsPerson?: string }> {
  if (hasFullAccess(scope)) return {};
  const limit = limitOf(scope);
  const refuse = (what: string) =>
    new ToolError("refused", `This agent ${limit}, so ${what} Do what you can without it, and report the rest.`);
  if ((args.network || args.credentials) && !mayUseNetwork(scope)) throw refuse("its commands get no network.");
  if (args.outside_sandbox) {
    if (limit) throw refuse("its commands cannot leave the sandbox.");
    return { needsPerson: "It would run outside the sandbox, with all of your rights." };
  }
  const trial = await (await import("../sandbox/trial.js")).findSandbox(env);
  if (trial.backend) return trial;
  const fault = `${trial.cause}. ${trial.remedy}`;
  if (limit) throw refuse(`it cannot run a command without a sandbox, and ${fault}`);
  return { needsPerson: `It would run unsandboxed, because ${fault}` };
}

export const runShellCommand = defineTool<Args>({
  name: SHELL_TOOL,
  description: "Run a bash command",
  input,
  unlisted: ["background_after_seconds", "max_output_bytes"],
  shownTo({ scope, config }) {
    const place = hasFullAccess(scope)
      ? ""
      : ` in a sandbox${grantsFor(scope, NO_GRANTS).network ? "" : " with no network"}`;
    const lasting = place && "; /tmp and localhost are your own, and last";
    return {
      description: `Run a bash command${place}, for ${config.tools.command_timeout_seconds} s by default. Each call is a new shell${lasting}.`,
      unlisted: [
        ...(place && mayUseNetwork(scope) ? [] : ["network"]),
        ...(place && !limitOf(scope) ? [] : ["outside_sandbox"]),
      ],
    };
  },
  key: "bash",
  sideEffects: true,
  waits: true,
  whenCut: "Send the output to a file and search that.",

  access: accessOf,

  async run(args, context) {
    const { caller, signal, observe } = context;
    const { jobs } = caller;
    const { background_after_seconds: after } = args;
    if (args.background || after) jobs?.requireRoom();
    const { job, done } = await start(args, context);
    jobs?.foreground.add(job);
    const stopListening = onAbort(signal, () => job.stop("agent"));
    if (after && jobs) void moveOnceStarted(job, done, after * 1000);
    else if (job.startsInBackground) void moveOnceStarted(job, done, waits.startingMs);
    const first = await Promise.race([done, job.detached]).finally(() => {
      stopListening();
      jobs?.foreground.delete(job);
    });
    if ("result" in first) {
      observe(first.ending.facts);
      return first.result;
    }
    observe(first);
    const failed = (error: unknown): JobEnding => ({ words: `Failed: ${messageOf(error)}`, notes: [], facts: {} });
    jobs?.adopt(
      job,
      done.then(({ ending }) => ending, failed),
    );
    const how = job.startsInBackground || after ? "" : "The person moved it to the background. ";
    const notes =
      job
        .firstNotes?.()
        .map((note) => `\n[${note}]`)
        .join("") ?? "";
    const advice = `[${how}shell_job reads, waits for or stops it. You will get a message if it ends, and it is stopped when ${caller.id === LEAD ? "the run ends" : "you report"}.]`;
    return `${await jobs?.read(job, outputBytesOf(caller, args.max_output_bytes))}\n${advice}${notes}`;
  },
});

async function accessOf(args: Args, caller: Caller): Promise<Access[]> {
  const place = await placeOf(args, caller);
  const subject = lineOf(args, caller);
  if (entersCheckout(caller.scope, subject)) {
    const remedy = `Run it in your worktree, ${caller.scope.root}, where each command starts.`;
    throw new ToolError("refused", `That folder is the main checkout, which has none of your changes. ${remedy}`);
  }
  refuseMarkIn(args.command, "command");
  const mayRewrite = place.backend && /\bgit\b/.test(subject);
  const needsPerson = mayRewrite
    ? await (await import("../sandbox/git/access.js")).personNeededFor(subject, caller)
    : place.needsPerson;
  const access: Access[] = [{ key: "bash", subject }];
  if (args.network || (args.credentials && place.backend)) access.push({ key: "network", subject });
  if (args.credentials && place.backend) access.push({ key: "credentials", subject });
  if (args.outside_sandbox && needsPerson) access.push({ key: "outside_sandbox", subject, needsPerson });
  else if (needsPerson) access[0] = { key: "bash", subject, needsPerson };
  return access;
}

/** The command as it is judged and shown: with its folder, which gives its paths their meaning. */
function lineOf({ command, workdir }: Args, caller: Caller): string {
  const { cwd } = caller.scope;
  const folder = shownPath(cwd, folderOf(workdir, caller) ?? cwd);
  if (folder === ".") return command;
  return `cd ${/^[\w/][\w/.-]*$/.test(folder) ? folder : quoted(folder.replace(/^(?!\/)/, "./"))}; ${command}`;
}

/** `workdir`, as commands see it. */
function folderOf(workdir: string | undefined, { scope }: Caller): string | undefined {
  if (!workdir) return undefined;
  const real = realPathOf(scope, workdir);
  if (statSync(real, { throwIfNoEntry: false })?.isDirectory()) return scope.temp?.shown(real) ?? real;
  throw new ToolError("not_found", `The workdir ${workdir} is not a folder. Make it first, or name another.`);
}

async function start(args: Args, context: ToolContext) {
  const { caller, verdicts, stream } = context;
  const [{ backend }, shell] = await Promise.all([placeOf(args, caller), shellOf(caller)]);
  const { safeguarded } = await import("./files/safeguards.js");
  const { portsOnMachine } = await import("../sandbox/localhost.js");
  const { scope, config } = caller;
  const line = lineOf(args, caller);
  const startsInBackground = args.background === true && caller.jobs !== undefined;
  // Input is judged by this, and only a job that starts in the background takes any.
  const access = startsInBackground ? await accessOf(args, caller) : [{ key: "bash", subject: line }];
  const seconds =
    args.timeout_seconds ?? (startsInBackground ? Number.POSITIVE_INFINITY : config.tools.command_timeout_seconds);
  // A job ends with its agent, whose clock stands still while it waits for the person.
  const timeoutMs = startsInBackground ? seconds * 1000 : Math.min(seconds * 1000, caller.remainingMs());
  const grants = grantsFor(scope, {
    network: verdicts.some(({ key, needs }) => key === "network" || needs?.network),
    gitWrite: verdicts.some(({ needs }) => needs?.gitWrite),
    approved: wasAskedAbout(line, scope),
    credentials: verdicts.some(({ key }) => key === "credentials"),
    paths: verdicts.flatMap(({ needs }) => needs?.paths ?? []),
    personAgreedTo: verdicts.find(({ key, needsPerson }) => key === "bash" && needsPerson)?.reason,
  });
  const localhost = backend && !grants.network ? shell.localhostIn(backend) : undefined;
  const job = new Job({
    command: line,
    startsInBackground,
    access,
    sandbox: scope.sandbox,
    sharesLocalhost: localhost !== undefined || hasFullAccess(scope) || backend?.localhost === "machine",
    forward: localhost?.forwarder() ?? (grants.network ? portsOnMachine : undefined),
    caveat: backend?.localhost === "command" && !grants.network ? NO_LASTING_LOCALHOST : undefined,
  });
  const onOutput = (text: string) => {
    job.printed(text);
    stream(text);
  };
  const cwd = folderOf(args.workdir, caller);
  const encoding = () => encodingFor(caller, `${cwd ?? scope.cwd}/*`);
  // A hook in the sandbox must have no say in a command that a person lets out of it.
  const preamble = caller.hooks && (backend || hasFullAccess(scope)) ? (await caller.hooks).exports : undefined;
  const bounds = {
    preamble,
    timeoutMs,
    outputBytes: outputBytesOf(caller, args.max_output_bytes),
    signal: job.signal,
    onOutput,
    encoding,
    cwd,
    // Python would keep its lines until the job ends, and its agent waits for them.
    env: startsInBackground ? { PYTHONUNBUFFERED: "1" } : undefined,
    job,
    needsNewSandbox: context.needsNewSandbox,
  };
  const run = async (): Promise<{ ending: JobEnding; result: ToolOutput }> => {
    const script = args.command;
    if (backend) shell.warmUp(backend, grants);
    const result = await safeguarded({ line: script, gitWrite: grants.gitWrite, isConfined: !!backend }, context, () =>
      backend ? shell.run({ backend, script, grants, bounds }) : shell.runUnconfined(script, bounds),
    );
    if (result.neverStarted) {
      const remedy =
        "A file may have changed just then, so try once more; else ask the person to run `retinue doctor`.";
      throw new ToolError("sandbox_failed", `Nothing ran, as the sandbox failed: ${result.output.trim()}. ${remedy}`);
    }
    const ending = endingOf(result, job, timeoutMs, !backend);
    const notes = [ending.words, ...ending.notes, ...hintsFor(result, job, caller, !backend)].map(
      (note) => `[${note}]`,
    );
    const text = [result.output.trimEnd(), ...notes].filter(Boolean).join("\n");
    const error =
      result.cutShort && (job.stoppedBy === "person" || job.stoppedBy === "rights" ? "cancelled" : result.cutShort);
    return { ending, result: { text, ...(error && { error }) } };
  };
  // One that ends in the foreground may have had its ports forwarded already.
  const done = run().finally(() => job.exited());
  return { job, done };
}

async function moveOnceStarted(job: Job, done: Promise<unknown>, ms: number): Promise<void> {
  await Promise.race([job.changed.until(() => job.hasStarted), done.catch(() => {})]);
  await job.wait(ms, job.signal, () => job.ports.length > 0 || !job.hasStarted);
  if (job.hasStarted && !job.signal.aborted) job.moveToBackground();
}

/** Whether the rules ask about a command. If it runs, it was approved, now or by an earlier "always". */
function wasAskedAbout(command: string, scope: Scope): boolean {
  const { layers } = scope.policy;
  // Only a rule that asks makes the answer matter, and most runs have none.
  if (!layers.some(({ rules }) => rules.some(({ action }) => action === "ask"))) return false;
  return (
    policyOf(
      layers.filter(({ approves }) => !approves),
      scope,
    ).decide("bash", command).action === "ask"
  );
}
