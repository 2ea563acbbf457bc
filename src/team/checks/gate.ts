// What happens when an agent that has checks offers its answer.
import { onAbort } from "../../base/async.js";
import { messageOf } from "../../base/errors.js";
import { oneLine } from "../../base/text.js";
import { CheckoutCopy } from "../../changes/checkout-copy.js";
import { contentIn, writeEdits } from "../../changes/landing.js";
import { backToStart } from "../../changes/worktree-rebase.js";
import { changesOf, type FileChange, workOf } from "../../changes/worktree-state.js";
import type { Recorder } from "../../journal/recorder.js";
import { LEAD } from "../../protocol/events.js";
import { quote } from "../../protocol/quote.js";
import { ALSO_PASSED, checkText } from "../../protocol/report.js";
import { mailOf } from "../mail.js";
import type { Checked, CheckParts } from "./agent.js";
import { distinct } from "./commands.js";
import { type CheckRun, checkCopy, copyMaker, findingsOf, runCheck } from "./run.js";
import { weakenings } from "./weakening.js";

export const MOST_RETURNS = 3;

/** For each run, the project's checks that are under way, so that writers who waited for each other share one. */
const sharedRuns = new WeakMap<Recorder, Map<string, Promise<CheckRun>>>();

/** Resolves, with the number of the event that made it so, once no subagent is writing in the checkout. */
function writersHaveEnded({ state, feed }: Recorder, signal: AbortSignal): Promise<number> {
  const isWriting = (): boolean =>
    [...state.subagents.values()].some(
      ({ isRunning, isChecking, worktree, knownSandbox }) =>
        isRunning && !isChecking && !worktree && knownSandbox !== "read-only",
    );
  if (!isWriting()) return Promise.resolve(state.lastSeq);
  let stops: (() => void)[] = [];
  return new Promise<number>((resolve, reject) => {
    stops = [
      feed.on(({ type, seq }) => (type === "agent_ended" || type === "check_started") && !isWriting() && resolve(seq)),
      onAbort(signal, () => reject(signal.reason)),
    ];
  }).finally(() => {
    for (const stop of stops) stop();
  });
}

function runShared(agent: Checked, parts: CheckParts, command: string, round: number, signal: AbortSignal) {
  const runs = sharedRuns.get(parts.recorder) ?? new Map<string, Promise<CheckRun>>();
  sharedRuns.set(parts.recorder, runs);
  const run = () => runCheck(agent, parts, command, signal);
  // Only agents that may run and see the same things can share.
  const key = JSON.stringify([round, agent.name, agent.scope.reads, agent.scope.offline]);
  const underWay = runs.get(key);
  if (underWay) return underWay.catch(run);
  const running = run().finally(() => runs.delete(key));
  runs.set(key, running);
  return running;
}

/** Each file that the run has changed in the checkout since the agent began, as it was. */
const originalsFor = ({ workspace, owner, record }: Checked) => workspace.changes.originals(owner.run, record.beganAt);

async function ownChanges(agent: Checked): Promise<FileChange[]> {
  const { workspace, worktree, id } = agent;
  if (worktree) return changesOf(workspace.git, await workOf(workspace.git, worktree));
  return [...(await originalsFor(agent))].flatMap(([name, { content: base, agents }]) =>
    // The lead answers for all that its subagents did.
    id === LEAD || agents.includes(id) ? { name, base, result: contentIn(workspace.root, name) } : [],
  );
}

async function onStartingTree(agent: Checked, parts: CheckParts, command: string, signal: AbortSignal) {
  const { workspace, worktree } = agent;
  const checkout = new CheckoutCopy(workspace, copyMaker(agent));
  const check = async () => {
    const copy = await checkout.refresh();
    const tree = worktree && (await copy.snapshot());
    const edits =
      worktree && tree
        ? (await backToStart(workspace.git, worktree, copy, tree)).map(({ name, result }) => ({ name, to: result }))
        : [...(await originalsFor(agent))].map(([name, { content: to }]) => ({ name, to }));
    writeEdits(copy.path, edits);
    return checkCopy(agent, parts, [command], signal, copy.path);
  };
  const run = await check().finally(() => checkout.remove());
  if (run.couldNotRun) throw new Error(run.output);
  return run.passed ? "The check passes on the tree that it began with." : "The check also fails on the starting tree.";
}

/** The project's check skips an agent that changed nothing. */
async function hasChanges({ workspace, worktree, record }: Checked): Promise<boolean> {
  if (worktree)
    return workOf(workspace.git, worktree).then(
      ({ files }) => files.length > 0,
      () => true,
    );
  return record.observed.filesChanged.length + record.observed.changedMeanwhile.length > 0;
}

async function notesOn(agent: Checked, parts: CheckParts, runs: CheckRun[], signal: AbortSignal) {
  const last = runs.at(-1) as CheckRun;
  const unknown = (what: string) => (error: unknown) => [`Not known: ${what} (${oneLine(messageOf(error), 200)}).`];
  const commands = runs.map(({ command }) => command);
  const notes = await ownChanges(agent)
    .then((changes) => weakenings(commands, changes, agent.scope))
    .catch(unknown("whether it changed the check or its tests"));
  if (!last.passed && !last.couldNotRun) {
    const start = onStartingTree(agent, parts, last.command, signal).then((note) => [note]);
    notes.unshift(...(await start.catch(unknown("how the check ends on the tree that it began with"))));
  }
  if (last.passed) notes.push(...commands.slice(1).map((command) => ALSO_PASSED + oneLine(command)));
  return notes;
}

/**
 * Runs the agent's own checks and the project's, and records the result. A failure goes to the agent's mailbox,
 * which keeps it from ending. The agent's clock stands still meanwhile.
 */
export async function checkAnswer(agent: Checked, parts: CheckParts, answer: string, signal: AbortSignal) {
  const { recorder } = parts;
  const { id, record } = agent;
  // A plan is not checked. Work that was done before plan mode began still is.
  if (parts.roles.planning && (id === LEAD || !(await hasChanges(agent)))) return;
  const ofProject = agent.config.check && (await hasChanges(agent)) ? agent.config.check : undefined;
  const commands = distinct([...agent.checks, ofProject]);
  if (commands.length === 0 || signal.aborted) return;
  recorder.record({
    type: "check_started",
    agent: id,
    commands,
    says: oneLine(record.claim?.conclusion ?? answer, 200),
  });
  agent.clockChanged();
  const round = ofProject && !agent.worktree ? await writersHaveEnded(recorder, signal) : undefined;
  const runs: CheckRun[] = [];
  for (const command of commands) {
    const isShared = command === ofProject && round !== undefined;
    runs.push(
      await (isShared ? runShared(agent, parts, command, round, signal) : runCheck(agent, parts, command, signal)),
    );
    if (!runs.at(-1)?.passed) break;
  }
  const check = runs.find(({ passed }) => !passed) ?? (runs[0] as CheckRun);
  const returned = !check.passed && !check.couldNotRun && record.checkReturns < MOST_RETURNS;
  const notes = returned ? [] : await notesOn(agent, parts, runs, signal);
  signal.throwIfAborted();
  recorder.record({ type: "check_ended", agent: id, returned, ...findingsOf(check, notes) });
  agent.clockChanged();
  if (!returned) return;
  const others = round === undefined || id === LEAD ? "" : " If another agent's change is the cause, say so instead.";
  const remedy = `Mend the cause, not the check or its tests, and ${id === LEAD ? "answer" : "report"} again.${others}`;
  const count = `${record.checkReturns} of ${MOST_RETURNS}`;
  agent.post(
    mailOf(
      recorder,
      "retinue",
      `[Retinue] Not accepted (${count}): ${checkText(check)}. ${remedy}\n${quote(check.output)}`,
    ),
  );
}
