// A patch becomes calls of the file tools, so that rules, hooks and the record treat each file as they always do.
import { isUtf8 } from "node:buffer";
import { accessSync, constants } from "node:fs";
import { shownPath } from "../../base/paths.js";
import { look } from "../../files/disk.js";
import { pathAccess, realPathOf } from "../../files/locate.js";
import type { ToolResult } from "../../protocol/events.js";
import { type ChangeSet, type FileChange, makeChanges, openSets, refuseRedacted } from "../files/change.js";
import { toLf } from "../files/line-ends.js";
import { explained, notFound } from "../files/open.js";
import { PendingFiles } from "../files/pending.js";
import { isIgnored } from "../files/selection.js";
import { encodingFor, TextFile } from "../files/text.js";
import { type Caller, type ToolContext, ToolError, type ToolOutput } from "../tool.js";
import { parsePatch, patched, type Section } from "./format.js";

interface Step {
  tool: string;
  args: object;
  /** Its line in the result. */
  done: string;
}

/** The whole lines that differ, with enough around them to occur once. */
function editBetween(before: string, after: string): { old_string: string; new_string: string } {
  const [old, fresh] = [before, after].map((text) => text.split(/(?<=\n)/)) as [string[], string[]];
  const most = Math.min(old.length, fresh.length);
  let [head, tail] = [0, 0];
  while (head < most && old[head] === fresh[head]) head++;
  while (head + tail < most && old.at(-1 - tail) === fresh.at(-1 - tail)) tail++;
  for (let around = 0; ; around = around * 2 + 1) {
    const span = (lines: string[]) => lines.slice(Math.max(0, head - around), lines.length - tail + around).join("");
    const old_string = span(old);
    if (before.indexOf(old_string) === before.lastIndexOf(old_string)) return { old_string, new_string: span(fresh) };
  }
}

/** Works out every call before the first is made, so that a hunk that does not fit changes nothing. */
class Plan {
  readonly steps: Step[] = [];
  /** By real path, the text that the steps so far leave; `undefined` where they leave no file. */
  readonly #texts = new Map<string, string | undefined>();

  constructor(private readonly caller: Caller) {}

  add(section: Section): void {
    const { path } = section;
    const real = this.#writable(path);
    if (section.kind === "add") {
      this.#checkWrite(real, section.content);
      const isUnread = !this.#texts.has(real) && new PendingFiles(this.caller).target(real).seen !== "whole";
      if (isUnread)
        throw new ToolError("stale", `${path} exists. Read it first, or use Update File. Nothing was changed.`);
      this.#texts.set(real, toLf(section.content));
      this.steps.push({ tool: "write_file", args: { path, content: section.content }, done: `A ${path}` });
      return;
    }
    if (!this.#exists(real)) throw notFound(this.caller.scope, real);
    if (!this.#texts.has(real) && look(real)?.isDirectory())
      throw new ToolError("not_a_file", `${path} is a folder, so nothing was changed. Use a command.`);
    if (section.kind === "delete") {
      this.#texts.set(real, undefined);
      this.steps.push({ tool: "delete_file", args: { path }, done: `D ${path}` });
      return;
    }
    const before = section.hunks.length > 0 ? (this.#texts.get(real) ?? this.#read(real)) : "";
    let after = before;
    const edits: ReturnType<typeof editBetween>[] = [];
    for (const next of patched(before, section.hunks, path)) {
      if (next !== after) edits.push(editBetween(after, next));
      after = next;
    }
    if (after !== before) {
      this.#checkWrite(real, edits.map(({ new_string }) => new_string).join("\n"));
      this.#texts.set(real, after);
      const [tool, args] =
        before === "" ? ["write_file", { content: after }] : ["edit_file", edits.length === 1 ? edits[0] : { edits }];
      this.steps.push({ tool, args: { path, ...args }, done: `M ${path}` });
    }
    if (section.moveTo) this.#move(path, real, section.moveTo);
  }

  #move(from: string, real: string, path: string): void {
    const target = this.#writable(path);
    if (target === real) return;
    if (this.#exists(target)) throw new ToolError("exists", `${path} exists, so nothing was changed. Delete it first.`);
    if (this.#texts.has(real)) this.#texts.set(target, this.#texts.get(real));
    this.#texts.set(real, undefined);
    this.steps.push({ tool: "move_file", args: { path, from }, done: `R ${from} -> ${path}` });
  }

  #exists(real: string): boolean {
    return this.#texts.has(real) ? this.#texts.get(real) !== undefined : look(real) !== undefined;
  }

  #writable(path: string): string {
    const { scope } = this.caller;
    for (const { subject } of pathAccess("edit", scope, path)) {
      const { action, reason = "" } = scope.policy.decide("edit", subject);
      if (action === "deny") throw new ToolError("refused", `${path} may not be changed, so nothing was. ${reason}`);
    }
    const real = realPathOf(scope, path);
    this.caller.workspace.changes.refuseOwned(this.caller, [real]);
    return real;
  }

  #checkWrite(real: string, newText: string): void {
    refuseRedacted(newText, this.caller);
    try {
      if (!this.#texts.has(real) && look(real)) accessSync(real, constants.W_OK);
    } catch (error) {
      throw explained(error, this.caller.scope, real);
    }
  }

  #read(real: string): string {
    const { caller } = this;
    const shown = shownPath(caller.scope.cwd, real);
    // Before a hunk that does not fit can tell what it holds.
    if (isIgnored(caller.scope, real))
      throw new ToolError("refused", `${shown}: ${caller.scope.policy.decide("read_file", real).reason}`);
    const bytes = new PendingFiles(caller).target(real).bytes ?? Buffer.alloc(0);
    const { utf8 } = new TextFile(bytes, encodingFor(caller, real), shown);
    if (!isUtf8(utf8)) throw new ToolError("not_utf8", `${shown} is not UTF-8. Use edit_file, with its encoding.`);
    return toLf(new TextDecoder().decode(utf8));
  }
}

/** Its paths start from `workdir`. */
export function sectionsOf({ input, workdir }: { input: string; workdir?: string }): Section[] {
  const placed = (path: string) => (workdir && !/^[/~]/.test(path) ? `${workdir}/${path}` : path);
  return parsePatch(input).map((section) => ({
    ...section,
    path: placed(section.path),
    ...("moveTo" in section && section.moveTo && { moveTo: placed(section.moveTo) }),
  }));
}

const NOT_MADE = new ToolError("cancelled", "It was not made, since another part of its patch failed.");

/** A call that is allowed, and waits for its change to be made. */
interface WaitingCall {
  change: FileChange;
  /** Ends its wait: with its summary, or with none as not made. */
  end(summary?: string): Promise<ToolResult>;
}

/** Resolves once the step's call waits, or with its result if it is refused. */
function start({ tool, args }: Step, set: ChangeSet, context: ToolContext): Promise<WaitingCall | ToolResult> {
  const part = String(set.changes.length);
  return new Promise((started) => {
    set.next = {
      key: `${context.key}/${part}`,
      join: (change) =>
        new Promise((resolve, reject) => {
          const end = (summary?: string) => {
            if (summary === undefined) reject(NOT_MADE);
            else resolve(summary);
            return result;
          };
          started({ change, end });
        }),
    };
    const result = context.call(part, tool, args);
    void result.then(started);
  });
}

/** Has every call allowed, and then makes all of their changes or none. */
export async function applySections(sections: Section[], context: ToolContext): Promise<ToolOutput> {
  const plan = new Plan(context.caller);
  for (const section of sections) plan.add(section);
  if (plan.steps.length === 0) return "The patch changes nothing.";
  const set: ChangeSet = { caller: context.caller, changes: [] };
  const waiting: WaitingCall[] = [];
  openSets.add(set);
  try {
    for (const step of plan.steps) {
      const call = await start(step, set, context);
      if ("text" in call)
        return { error: call.error, text: `${call.text}\nThe patch stopped at: ${step.done}. Nothing was changed.` };
      waiting.push(call);
      set.changes.push(call.change);
    }
    const summaries = await makeChanges(set.changes, context).catch(withNothingChanged);
    openSets.delete(set);
    const lines = ["Success. Updated the following files:", ...plan.steps.map(({ done }) => done)];
    for (const [at, call] of waiting.splice(0).entries()) {
      const summary = summaries[at] as string;
      const { text, error } = await call.end(summary);
      const fromHooks = text.replace(summary, "").trim();
      if (context.caller.hooks && fromHooks && !error) lines.push(fromHooks);
    }
    return lines.join("\n");
  } finally {
    openSets.delete(set);
    await Promise.all(waiting.map((call) => call.end()));
  }
}

function withNothingChanged(error: unknown): never {
  const isWhole = error instanceof ToolError && error.code !== "half_written";
  throw isWhole ? new ToolError(error.code, `${error.message} Nothing was changed.`) : error;
}
