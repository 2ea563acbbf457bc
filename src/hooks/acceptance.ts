// Which hooks may run outside the sandbox. The person is asked once for each.
import { hash } from "node:crypto";
import { existsSync } from "node:fs";
import { join } from "node:path";
import type { HookedAgent, HookedRun } from "../api/extension.js";
import { unlessAborted } from "../base/async.js";
import { replaceFile } from "../config/files.js";
import { type Hook, placeOf } from "./hook.js";

/** What a request for this names as its tool. */
export const HOOK = "hook";

export class Acceptances {
  readonly #answers = new Map<string, Promise<boolean>>();

  constructor(
    private readonly parts: HookedRun,
    /** Aborts when there is nobody left to ask. */
    private readonly closing: AbortSignal,
  ) {}

  isAccepted(hook: Hook): boolean {
    const { block, action } = hook;
    const isOwnWish =
      block.tool === "retinue" && block.scope === "user" && (action.kind !== "command" || action.outside);
    return isOwnWish || (this.parts.userFiles && existsSync(this.#fileOf(hook)));
  }

  /** Whether the person has said yes to it in this run, or is being asked. */
  answerOn(hook: Hook): Promise<boolean> | undefined {
    return this.#answers.get(this.#fileOf(hook));
  }

  /** `why` completes "The hook …". */
  ask(hook: Hook, subject: string, why: string, agent: HookedAgent, signal: AbortSignal): Promise<boolean> {
    const answer = this.answerOn(hook) ?? this.#ask(hook, subject, why, agent);
    this.#answers.set(this.#fileOf(hook), answer);
    return unlessAborted(answer, signal);
  }

  async #ask(hook: Hook, subject: string, why: string, agent: HookedAgent): Promise<boolean> {
    const { requests, recorder, userFiles } = this.parts;
    const about = `The ${hook.ownEvent} hook ${placeOf(hook)} ${why}.`;
    const request = {
      kind: "approval" as const,
      agent: agent.id,
      agentName: agent.name,
      tool: HOOK,
      arguments: {},
      subject: await agent.workspace.secrets.redact(subject, agent, agent.env),
      reason: `${about} If you agree, it runs outside the sandbox from now on, with all of your rights, and so does any code of the project that it starts.`,
      needsPerson: true,
      rules: [],
    };
    const { answer, by } = await requests.ask(request, this.closing);
    const agrees = answer !== undefined && answer.decision !== "no";
    if (agrees && userFiles) replaceFile(this.#fileOf(hook), `${hook.block.path}\n${request.subject}\n`);
    if (by === "nobody")
      recorder.notice({ message: `${about} To let it run outside the sandbox, start \`retinue\` and accept it once.` });
    return agrees;
  }

  /** A change to the hook makes it another. */
  #fileOf({ block, action }: Hook): string {
    const name = hash("sha256", JSON.stringify([block.path, action])).slice(0, 32);
    return join(this.parts.run.project.place.retinueHome, "accepted-hooks", name);
  }
}
