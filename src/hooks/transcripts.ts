// Scripts read a conversation from `transcript_path`, so it is written out in the shape of Claude Code's.
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { RunEvent } from "../protocol/events.js";
import { asClaudeCall } from "../tools/lenient/names.js";
import type { Caller } from "../tools/tool.js";

function parsed(json: string): object {
  try {
    return Object(JSON.parse(json));
  } catch {
    return {};
  }
}

function messageIn(event: RunEvent): { role: string; content: unknown } | undefined {
  if (event.type === "input") return { role: "user", content: event.message.text };
  if (event.type === "tool_ended")
    return { role: "user", content: [{ type: "tool_result", content: event.text, is_error: Boolean(event.error) }] };
  if (event.type !== "reply") return undefined;
  const { text, calls } = event.message;
  const uses = calls.map((call) => ({
    type: "tool_use",
    id: call.id,
    ...asClaudeCall(call.name, parsed(call.arguments)),
  }));
  return { role: "assistant", content: [...(text ? [{ type: "text", text }] : []), ...uses] };
}

/** One run's files, which go with it. */
export class Transcripts {
  #folder: string | undefined;
  readonly #written = new Set<string>();

  /** Without `current`, a file that is there already is good enough: a call must not cost more as the history grows. */
  pathOf(agent: Caller, current: boolean): string {
    if (!this.#folder) {
      const all = join(agent.workspace.stateDir, "hook-transcripts");
      mkdirSync(all, { recursive: true, mode: 0o700 });
      this.#folder = realpathSync(mkdtempSync(join(all, "run-")));
    }
    const path = join(this.#folder, `${encodeURIComponent(agent.id)}.jsonl`);
    if (!current && this.#written.has(path)) return path;
    const lines = agent.transcript().flatMap((event) => {
      const message = messageIn(event);
      const timestamp = new Date(event.at).toISOString();
      return message
        ? `${JSON.stringify({ type: message.role, sessionId: agent.owner.run, timestamp, message })}\n`
        : [];
    });
    writeFileSync(path, lines.join(""), { mode: 0o600 });
    this.#written.add(path);
    return path;
  }

  remove(): void {
    if (this.#folder) rmSync(this.#folder, { recursive: true, force: true });
  }
}
