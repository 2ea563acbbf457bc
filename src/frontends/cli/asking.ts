// Approvals and questions for a headless run that has a terminal.
import { setImmediate as inputRead, setTimeout as sleep } from "node:timers/promises";
import { visible } from "../../base/text.js";
import type { Answerers, Approval, ApprovalRequest } from "../../index.js";
import type { LineWriter } from "./progress.js";

/** What was typed before a question appeared is not an answer to it. */
const TYPED_AHEAD_MS = 150;

const quoted = (lines: (string | undefined)[]): string =>
  lines.filter(Boolean).join("\n").trimEnd().replace(/^/gm, "  │ ");

const unbroken = (text: string): string => text.replace(/\s+/g, " ");

function choicesFor({ rules }: ApprovalRequest): string {
  const always = `a: always in this run (${rules.map(({ pattern }) => pattern).join(", ")})`;
  return unbroken(["y: once", ...(rules.length > 0 ? [always] : []), "n [reason]: no"].join(", "));
}

/** Nothing, if the line is none of the choices. */
function approvalIn(line: string, { rules }: ApprovalRequest): Approval | undefined {
  if (/^y(es)?$/i.test(line)) return { decision: "once" };
  if (/^a(lways)?$/i.test(line) && rules.length > 0) return { decision: "always" };
  const no = /^(?:$|no?\b[\s,.:;!-]*(.*))/i.exec(line);
  return no ? { decision: "no", reason: no[1] || undefined } : undefined;
}

/** Rejects if the request is withdrawn, or if there can be no more input. */
async function readLine(prompt: string, withdrawn: AbortSignal): Promise<string> {
  const { createInterface } = await import("node:readline/promises");
  const terminal = createInterface({ input: process.stdin, output: process.stderr, terminal: false });
  const ended = new AbortController();
  terminal.once("close", () => ended.abort());
  if (process.stdin.readableEnded) ended.abort();
  const signal = AbortSignal.any([withdrawn, ended.signal]);
  let isShown = false;
  let hasTyped = true;
  terminal.on("line", () => {
    hasTyped = true;
  });
  try {
    // Until no more lines come. Those that a stalled process has yet to read come before an immediate.
    while (hasTyped) {
      hasTyped = false;
      await sleep(TYPED_AHEAD_MS, undefined, { signal });
      await inputRead();
    }
    isShown = true;
    return (await terminal.question(`${visible(prompt)}\n> `, { signal })).trim();
  } catch (error) {
    if (isShown) process.stderr.write(withdrawn.aborted ? "(withdrawn)\n" : "\n");
    throw withdrawn.aborted ? error : new Error("The terminal's input has ended.");
  } finally {
    terminal.close();
  }
}

export function askingAtTerminal(lines: LineWriter): Answerers {
  let queue: Promise<unknown> = Promise.resolve();

  /** One request has the screen at a time. */
  function inTurn<T>(ask: () => Promise<T>): Promise<T> {
    const answer = queue.then(() => lines.holding(ask));
    queue = answer.catch(() => {});
    return answer;
  }

  return {
    onApproval: (request, signal) =>
      inTurn(async () => {
        const { agent, tool, subject, diff, reason } = request;
        const choices = choicesFor(request);
        let prompt = `\n${agent} asks to use ${tool}:\n${quoted([subject, diff])}\n${unbroken(reason)}\n${choices}`;
        for (;;) {
          const approval = approvalIn(await readLine(prompt, signal), request);
          if (approval) return approval;
          prompt = `Answer ${choices}`;
        }
      }),
    onQuestion: ({ agent, question, options = [] }, signal) =>
      inTurn(() =>
        readLine(`\n${agent} asks:\n${quoted([question, ...options.map((option) => `- ${option}`)])}`, signal),
      ),
  };
}
