// A patch becomes calls of the file tools, so that rules, hooks and the record treat each file as they always do.
import { isUtf8 } from "node:buffer";
import { accessSync, constants } from "node:fs";
import { shownPath } from "../../base/paths.js";
import { look } from "../../files/disk.js";
import { pathAccess, realPathOf } from "../../files/locate.js";
import type { ToolResult } from "../../protocol/events.js";
import { refuseRedacted, targetOf } from "../files/change.js";
import { toLf } from "../files/line-ends.js";
import { explained, notFound } from "../files/open.js";
import { encodingFor, TextFile } from "../files/text.js";
import { type Caller, type ToolContext, ToolError } from "../tool.js";
import { parsePatch, patched, type Section } from "./format.js";

interface Step {
  tool: string;
  args: object;
  /** Its line in the result. */
  done: string;
  /** It writes a file that an earlier step changes, so a person cannot be shown its diff before then. */
  isLate?: boolean;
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
    const isLate = this.#texts.has(real);
    if (section.kind === "add") {
      this.#checkWrite(real, section.content);
      const isUnread = !this.#texts.has(real) && targetOf(real, this.caller).seen !== "whole";
      if (isUnread)
        throw new ToolError("stale", `${path} exists. Read it first, or use Update File. Nothing was changed.`);
      this.#texts.set(real, toLf(section.content));
      this.steps.push({ tool: "write_file", args: { path, content: section.content }, done: `A ${path}`, isLate });
      return;
    }
    if (!this.#exists(real)) throw notFound(this.caller.scope, real);
    if (!isLate && look(real)?.isDirectory())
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
      this.steps.push({ tool, args: { path, ...args }, done: `M ${path}`, isLate });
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
    const bytes = targetOf(real, caller).old?.bytes ?? Buffer.alloc(0);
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

interface HeldCall {
  make(): Promise<ToolResult>;
  drop(): Promise<ToolResult>;
}

/** Resolves once the call is allowed and waits to be made, or with its result if it is not allowed. */
function hold(key: string, { tool, args }: Step, context: ToolContext): Promise<HeldCall | ToolResult> {
  return new Promise((allowed) => {
    const whenAllowed = () =>
      new Promise<void>((resolve, reject) => {
        const after = (act: () => void) => () => {
          act();
          return result;
        };
        allowed({ make: after(resolve), drop: after(() => reject(NOT_MADE)) });
      });
    const result: Promise<ToolResult> = context.call(key, tool, args, whenAllowed);
    void result.then(allowed);
  });
}

/** Has every call allowed before the first is made, so that a refusal leaves no half of a patch. */
export async function applySections(sections: Section[], context: ToolContext) {
  const plan = new Plan(context.caller);
  for (const section of sections) plan.add(section);
  const held = new Map<Step, HeldCall>();
  const done: string[] = [];
  const stopAt = async (step: Step, { error, text }: ToolResult) => {
    await Promise.all([...held.values()].map((call) => call.drop()));
    const made = done.length > 0 ? `Only these were changed:\n${done.join("\n")}` : "Nothing was changed.";
    return { error, text: `${text}\nThe patch stopped at: ${step.done}. ${made}` };
  };
  for (const [index, step] of plan.steps.entries()) {
    if (step.isLate) continue;
    const call = await hold(String(index), step, context);
    if ("text" in call) return stopAt(step, call);
    held.set(step, call);
  }
  for (const [index, step] of plan.steps.entries()) {
    const result = await (held.get(step)?.make() ?? context.call(String(index), step.tool, step.args));
    if (result.error) return stopAt(step, result);
    done.push(step.done);
  }
  return done.length > 0 ? `Success. Updated the following files:\n${done.join("\n")}` : "The patch changes nothing.";
}
