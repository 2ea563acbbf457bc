// Approvals and questions go to the client's user, where the client can ask.
import type { PrimitiveSchemaDefinition, Server } from "@modelcontextprotocol/server";
import { LONGEST_TIMER_MS } from "../../base/async.js";
import { visible } from "../../base/text.js";
import type { Answerers } from "../../broker/requests.js";

/** Sets off what a model wrote from Retinue's own lines. */
const quoted = (...parts: (string | undefined)[]): string => parts.filter(Boolean).join("\n").replace(/^/gm, "> ");

export function askingThrough(server: Server): Pick<Answerers, "onApproval" | "onQuestion"> {
  if (!server.getClientCapabilities()?.elicitation?.form) return {};
  let queue: Promise<unknown> = Promise.resolve();

  /** One at a time, since an answer of "always" can settle those that wait. */
  function ask(message: string, answer: PrimitiveSchemaDefinition, signal: AbortSignal): Promise<unknown> {
    const asked = queue.then(async () => {
      const { action, content } = await server.elicitInput(
        {
          message: visible(message),
          requestedSchema: { type: "object", properties: { answer }, required: ["answer"] },
        },
        { signal, timeout: LONGEST_TIMER_MS },
      );
      return action === "accept" ? content?.answer : undefined;
    });
    queue = asked.catch(() => {}).then(() => new Promise(setImmediate));
    return asked;
  }

  return {
    async onApproval({ agent, tool, subject, diff, reason, rules }, signal) {
      const always = rules.map(({ key, pattern }) => `${key} "${pattern}"`).join(", ");
      const decision = await ask(
        `${agent} asks to use ${tool}:\n${quoted(subject, diff)}\n${reason.replace(/\s+/g, " ")}`,
        {
          type: "string",
          title: "Allow it?",
          description: always ? visible(`always: allow ${always} until this server stops`) : undefined,
          enum: always ? ["once", "always", "no"] : ["once", "no"],
        },
        signal,
      );
      return decision === "once" || decision === "always" ? { decision } : { decision: "no" };
    },
    async onQuestion({ agent, question, options = [] }, signal) {
      const message = `${agent} asks:\n${quoted(question, ...options.map((option) => `- ${option}`))}`;
      const answer = await ask(message, { type: "string", title: "Your answer" }, signal);
      if (answer === undefined) throw new Error("the person gave no answer");
      return String(answer);
    },
  };
}
