// Scripts read a conversation from `transcript_path`, so it is written out in the shape of Claude Code's.
import { existsSync, renameSync, writeFileSync } from "node:fs";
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

/** Without `current`, a file that is there already is good enough: a call must not cost more as the history grows. */
export function writeTranscript(agent: Caller, folder: string, current: boolean): string {
  const path = join(folder, "transcript.jsonl");
  if (!current && existsSync(path)) return path;
  const lines = agent.transcript().flatMap((event) => {
    const message = messageIn(event);
    const entry = { type: message?.role, sessionId: agent.owner.run, timestamp: new Date(event.at), message };
    return message ? `${JSON.stringify(entry)}\n` : [];
  });
  // Another hook may be reading it.
  writeFileSync(`${path}.new`, lines.join(""), { mode: 0o600 });
  renameSync(`${path}.new`, path);
  return path;
}
