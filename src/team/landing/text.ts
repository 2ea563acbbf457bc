// A landing in words. File names, hunks and output are a subagent's, so none of them can start a line of its own.
import { clip, oneLine, plural } from "../../base/text.js";
import { quote } from "../../protocol/quote.js";
import { checkText } from "../../protocol/report.js";
import { listOf } from "./names.js";
import type { Landing, Obstacle } from "./queue.js";

export const headline = (obstacle: Obstacle): string =>
  obstacle.kind === "conflict"
    ? `a conflict with the checkout in ${listOf(obstacle.files.map(({ name }) => name))}`
    : `merged with the checkout, ${checkText(obstacle.run)}`;

function details(obstacle: Obstacle, bytes: number): string {
  if (obstacle.kind === "check_failed") return quote(clip(obstacle.run.output, bytes, "Run it for the rest."));
  const files = obstacle.files.flatMap(({ name, text }) => (text ? `${oneLine(name, 300)}:\n${text}` : []));
  return quote(clip(files.join("\n"), bytes, "The worktree's files have the rest."));
}

/** `bytes` of 0 leaves out hunks and output. */
export function authorText(obstacle: Obstacle, bytes: number): string {
  const remedy =
    obstacle.kind === "conflict"
      ? "Read these files again, and edit them to keep the intent of both sides, with no conflict markers left. Where one has no markers, it is your version: keep it or change it"
      : "Read the files again, and mend the cause, not the check or its tests";
  const text = `[Retinue] Your work did not land: ${headline(obstacle)}. Your worktree now also holds all that the checkout has. ${remedy}. Then report again.`;
  return bytes > 0 ? `${text}\n${details(obstacle, bytes)}` : text;
}

export function landingText({ id, result, returned }: Landing, bytes: number): string {
  const notLanded = `Nothing was applied from ${id}`;
  switch (result.kind) {
    case "landed": {
      const [first] = returned;
      const files = listOf(result.files) || "no file that the workspace lacked";
      const mended = first ? ` It first went back to ${id}, which resolved this: ${headline(first)}.` : "";
      const leftOut =
        result.leftOut.length > 0
          ? ` Not applied, and still in its worktree, since git ignores them and they cannot replace the checkout's: ${listOf(result.leftOut)}.`
          : "";
      const text = [`Applied: ${files} (from ${id}).${mended}${leftOut}`, ...result.notes].join(" ");
      return first?.kind === "conflict" ? `${text} As it was before:\n${details(first, Math.min(bytes, 600))}` : text;
    }
    case "error":
      return `${notLanded}: ${oneLine(result.message, 800)}`;
    case "base_fails":
      return `${notLanded}, which is not at fault: ${checkText(result.run)}, and it also fails on the checkout without this work. Mend the failing base first. The check runs in a copy that has no build folders, so it may need to build.\n${details({ ...result, kind: "check_failed" }, bytes)}`;
    default: {
      const tried =
        returned.length > 0
          ? ` It went back to ${id} ${plural(returned.length, "time")}, in a worktree moved onto the checkout as it is now, and is not resolved.`
          : "";
      return `${notLanded}: ${headline(result)}.${tried} Tell it how with message_agent and apply again, or keep or discard the work.\n${details(result, bytes)}`;
    }
  }
}
