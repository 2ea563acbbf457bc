// /models and /effort.
import { oneLine } from "../../../base/text.js";
import { EFFORTS, type Effort, knownModels, listModels, type Run } from "../../../index.js";
import { modelFigures } from "../../cli/model-text.js";
import type { Choice } from "../dialogs.js";
import type { CommandContext } from "./context.js";

/** A person is waiting, and the catalog can stand in for a slow server. */
const LISTING_MS = 3000;

export const modelNames = (run: Run): Choice[] => knownModels(run.project.config).map((value) => ({ value }));

export const efforts: Choice[] = EFFORTS.map((value) => ({ value }));

export function currentModel(run: Run): string | undefined {
  try {
    return run.model;
  } catch {
    return undefined;
  }
}

async function offered({ session }: CommandContext, current: string | undefined): Promise<Choice[]> {
  const { config } = session.run.project;
  const { models, failures } = await listModels(config, process.env, { signal: AbortSignal.timeout(LISTING_MS) });
  for (const { message } of failures) session.say(message);
  const details = new Map(models.map((model) => [oneLine(model.name, 200), modelFigures(model)]));
  const names = [current ?? [], Object.entries(config.models).flat(), [...details.keys()]].flat();
  return [...new Set(names)]
    .filter((name) => name !== "inherit")
    .map((value) => ({ value, detail: details.get(value) }));
}

export async function chooseModel(context: CommandContext, argument: string): Promise<void> {
  const { session, ask } = context;
  const { run } = session;
  const current = currentModel(run);
  const title = `The lead's model is ${current ?? "not set"}`;
  const model = argument || (await ask({ title, choices: await offered(context, current), current, takesOther: true }));
  if (!model) return;
  run.setModel(model);
  session.say(`The model is now ${run.model}, for the lead and for new subagents that name none.`);
}

export async function chooseEffort({ session, ask }: CommandContext, argument: string): Promise<void> {
  const { run } = session;
  const title = `The effort is ${run.effort ?? "the model's default"}`;
  const effort = argument.toLowerCase() || (await ask({ title, choices: efforts, current: run.effort }));
  if (!effort) return;
  run.setEffort(effort as Effort);
  session.say(`The effort is now ${effort}, for the lead's next prompt and for new subagents that name none.`);
}
