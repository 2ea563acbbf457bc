// An undo's plan and outcome in words, for the command line and the terminal.
import { plural, visible } from "../base/text.js";
import type { UndoPlan, UndoResult } from "../index.js";
import { filesText } from "./wording.js";

const MOST_LISTED = 200;

export function planLines({ files }: UndoPlan): string[] {
  const lines = files.slice(0, MOST_LISTED).map(({ path, action, duringCommand, reason }) => {
    const mark = reason ? `: ${reason}` : duringCommand ? " *" : "";
    return `  ${action.padEnd(8)}${visible(path).replaceAll("\n", "\\n")}${mark}`;
  });
  if (files.length > MOST_LISTED) lines.push(`  and ${plural(files.length - MOST_LISTED, "more file")}`);
  if (files.some(({ duringCommand, reason }) => duringCommand && !reason)) {
    lines.push("* Changed while a command ran. If you saved it then, your change goes too; a redo brings it back.");
  }
  return lines;
}

export function outcomeLines(action: "undo" | "redo", { restored, kept }: UndoResult): string[] {
  const lines = [
    restored.length > 0 && `${action === "undo" ? "Took" : "Brought"} back the changes to: ${filesText(restored, 100)}`,
    kept.length > 0 && `Left alone: ${filesText(kept, 100)}`,
  ].filter((line) => line !== false);
  return lines.length > 0 ? lines : [`There is nothing to ${action}.`];
}
