import { editExternally } from "../external-editor.js";
import type { CommandContext } from "./context.js";

const ANSWERS = [
  { value: "approve", label: "Approve", detail: "end plan mode, and carry it out" },
  { value: "edit", label: "Edit", detail: "change it in your editor first" },
  { value: "reject", label: "Reject", detail: "stay in plan mode, and say what to change" },
];

export function togglePlanning({ session }: CommandContext): void {
  const { run } = session;
  run.setPlanning(!run.planning);
  session.say(
    run.planning
      ? "Plan mode: agents only read, until you approve a plan."
      : `Plan mode is off. The mode is ${run.sandbox}.`,
  );
}

export async function reviewPlan(context: CommandContext): Promise<void> {
  const { session, ask } = context;
  let edited: string | undefined;
  for (;;) {
    const title = `Carry out ${edited ? "the edited" : "this"} plan?`;
    const placeholder = "Choose, or type what to change";
    const answer = await ask({ title, choices: ANSWERS, takesOther: true, placeholder });
    if (answer === "approve") break;
    if (!answer || answer === "reject")
      return session.say("Still in plan mode. Say what to change, or look again with /plan.");
    if (answer !== "edit") return session.send(edited ? `${answer}\n\nThe plan as I edited it:\n${edited}` : answer);
    edited = await editExternally(context, edited ?? session.state.answer);
    if (!edited) return session.say("The plan was emptied, so nothing is carried out. /plan shows it again.");
    session.say(edited);
  }
  await session.turn(() => session.run.approvePlan({ edited }));
}

export async function plan(context: CommandContext, prompt: string): Promise<void> {
  const { session } = context;
  if (prompt) {
    if (!session.run.planning) togglePlanning(context);
    await session.send(prompt);
  } else if (session.run.hasPlan) await reviewPlan(context);
  else togglePlanning(context);
}
