// /work and /check
import type { Run, WorkAction } from "../../../index.js";
import { workText } from "../../wording.js";
import type { Choice } from "../dialogs.js";
import { diffRows } from "../diff.js";
import { hang } from "../lines.js";
import { type CommandContext, firstWord, misuse } from "./context.js";

const ACTIONS: (Choice & { value: WorkAction | "diff" })[] = [
  { value: "diff", detail: "read it" },
  { value: "land", detail: "merge it into the checkout" },
  { value: "keep", detail: "commit it to its branch" },
  { value: "discard", detail: "remove it; restore brings it back" },
  { value: "restore", detail: "put kept or discarded work in a worktree again" },
];

const authors = (run: Run): Choice[] =>
  run.agents().flatMap(({ id, report }) => (report?.worktree ? { value: id, detail: workText(report) } : []));

export const afterWork = (words: string[], run: Run): Choice[] => (words.length === 0 ? ACTIONS : authors(run));

export async function workCommand({ session }: CommandContext, argument: string): Promise<void> {
  const { run } = session;
  const [verb, rest] = firstWord(argument);
  const ids = rest.split(/[\s,]+/).filter(Boolean);
  if (!verb) {
    const lines = authors(run).map(({ value, detail }) => `${value}: ${detail}`);
    return session.say(lines.join("\n") || "No subagent has work in a worktree.");
  }
  const action = ACTIONS.find(({ value }) => value === verb)?.value;
  if (!action || ids.length === 0)
    throw misuse("Write it as /work diff|land|keep|discard|restore ID. /work lists the ids.");
  if (action === "diff") {
    for (const id of ids) session.show(hang("  ", diffRows(await run.worktreeDiff(id), session.columns - 2)));
    return;
  }
  await session.during(async () => {
    session.say((await run.applyChanges(ids, { action, check: run.check })).text);
  });
}

export function checkCommand({ session }: CommandContext, argument: string): void {
  const { run } = session;
  if (argument) run.setCheck(argument === "off" ? undefined : argument);
  const ofProject = run.project.config.check;
  const lines = [
    run.check
      ? `The lead's answers are accepted only if this passes: ${run.check}\n/check off removes it.`
      : "The lead has no check of its own. Set one with /check COMMAND.",
    ofProject && `The config's check runs for each agent that changes files: ${ofProject}`,
  ];
  session.say(lines.filter(Boolean).join("\n"));
}
