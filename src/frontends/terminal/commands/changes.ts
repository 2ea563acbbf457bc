import { oneLine } from "../../../base/text.js";
import type { UndoPlan } from "../../../index.js";
import { outcomeLines, planLines } from "../../undo-text.js";
import { diffRows } from "../diff.js";
import { hang } from "../lines.js";
import type { CommandContext } from "./context.js";

const YES_OR_NO = [{ value: "yes" }, { value: "no" }];

const REWINDS = [
  { value: "both", label: "the conversation and the files" },
  { value: "conversation", label: "only the conversation" },
  { value: "files", label: "only the files" },
];

/** Shows a plan, and asks whether to carry it out. */
async function agrees({ session, ask }: CommandContext, plan: UndoPlan): Promise<boolean> {
  if (plan.files.length === 0) return true;
  session.say(planLines(plan).join("\n"));
  if ((await ask({ title: "Go ahead?", choices: YES_OR_NO })) === "yes") return true;
  session.say("Nothing was changed.");
  return false;
}

function optionsIn(argument: string) {
  const words = argument.split(/\s+/).filter(Boolean);
  return { agent: words.find((word) => word !== "--force"), force: words.includes("--force") };
}

export async function diff({ session }: CommandContext, agent: string): Promise<void> {
  const changes = await session.run.diff({ agent: agent || undefined });
  if (changes) session.show(hang("  ", diffRows(changes, session.columns - 2)));
  else session.say(`${agent ? `${agent} has` : "The agents have"} changed no files in this run.`);
}

export async function undo(context: CommandContext, argument: string): Promise<void> {
  const { session } = context;
  const options = optionsIn(argument);
  if (!(await agrees(context, await session.run.planUndo(options)))) return;
  session.say(outcomeLines("undo", await session.run.undo(options)).join("\n"));
}

export async function redo(context: CommandContext, argument: string): Promise<void> {
  const { session } = context;
  const options = optionsIn(argument);
  if (!(await agrees(context, await session.run.planRedo(options)))) return;
  session.say(outcomeLines("redo", await session.run.redo(options)).join("\n"));
}

export async function rewind(context: CommandContext): Promise<void> {
  const { session, ask } = context;
  const { run } = session;
  const points = run.prompts().reverse();
  if (points.length === 0) return session.say("There is no prompt to go back to.");
  const choices = points.map(({ turn, prompt }) => ({ value: `#${turn}`, label: oneLine(prompt, 200) }));
  const chosen = await ask({ title: "Go back to before which prompt?", choices });
  const point = points.find(({ turn }) => `#${turn}` === chosen);
  const what = point && (await ask({ title: "Take back", choices: REWINDS }));
  if (!point || !what) return;
  const options = { conversation: what !== "files", files: what !== "conversation" };
  if (options.files && !(await agrees(context, await run.planRewind(point.turn)))) return;
  const result = await run.rewind(point.turn, options);
  const hasFiles = result.restored.length + result.kept.length > 0;
  if (options.files) session.say(hasFiles ? outcomeLines("undo", result).join("\n") : "No file has changed since.");
  if (options.conversation) session.say(`The conversation is back to before: ${oneLine(point.prompt, 200)}`);
}
