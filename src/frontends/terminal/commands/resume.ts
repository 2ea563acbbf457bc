import { oneLine } from "../../../base/text.js";
import type { Choice } from "../dialogs.js";
import type { CommandContext } from "./context.js";

/** The picker opens with these, and has the rest a moment later. */
const FIRST_READ = 100;

function ageOf(time: number): string {
  const minutes = (Date.now() - time) / 60_000;
  if (minutes < 1) return "just now";
  if (minutes < 60) return `${Math.round(minutes)} min ago`;
  return minutes < 48 * 60 ? `${Math.round(minutes / 60)} h ago` : `${Math.round(minutes / 1440)} days ago`;
}

export async function resume(context: CommandContext, named: string): Promise<void> {
  const { session } = context;
  const { runs } = session.run.project;
  if (named) return context.restart(runs.find(named));
  const conversations = runs.conversations()[Symbol.iterator]();
  const choices: Choice[] = [];
  let reading: NodeJS.Immediate | undefined;
  const readSome = (): void => {
    for (let count = 0; count < FIRST_READ; count++) {
      const { done, value } = conversations.next();
      if (done) return;
      if (value.run !== session.run.id)
        choices.push({ value: value.run, label: oneLine(value.title, 300), detail: ageOf(value.updated) });
    }
    reading = setImmediate(() => {
      readSome();
      session.refresh();
    });
  };
  readSome();
  if (choices.length === 0) return session.say("This workspace has no other conversation.");
  const chosen = await context.ask({ title: "Go on with a conversation", choices });
  clearImmediate(reading);
  if (chosen) await context.restart(chosen);
}
