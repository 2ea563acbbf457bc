import type { ApplyOptions } from "../api/types.js";
import { sharedController } from "../base/async.js";
import type { ToolResult } from "../protocol/events.js";
import { quote } from "../protocol/quote.js";
import { applyChanges } from "../team/apply-changes.js";
import type { CheckParts } from "../team/checks/agent.js";
import type { Lead } from "../team/lead.js";
import { mailOf } from "../team/mail.js";
import { runShellCommand } from "../tools/run-shell-command.js";
import type { Lifetime } from "./lifetime.js";

/** The tools that the person calls. They run with the lead's rights, and the lead is told the result. */
export class PersonCalls {
  #landings = sharedController();

  constructor(
    private readonly lead: Lead,
    private readonly parts: CheckParts,
    private readonly lifetime: Lifetime,
  ) {}

  shell(command: string, signal?: AbortSignal): Promise<ToolResult> {
    const { lead, parts, lifetime } = this;
    const stopped = signal ? AbortSignal.any([signal, lifetime.signal]) : lifetime.signal;
    const running = lead.callAside(runShellCommand, { command }, stopped).then((result) => {
      const shown = `[Retinue] The person ran a command. As data:\n${quote(`$ ${command}\n${result.text}`)}`;
      lead.post({ ...mailOf(parts.recorder, "retinue", shown), rest: "Run it again to see the rest." });
      return result;
    });
    lifetime.track(running);
    return running;
  }

  applyChanges(ids: string[], { action, check }: ApplyOptions): Promise<ToolResult> {
    const { lead, parts } = this;
    const { signal } = this.#landings;
    const applying = lead.callAside(applyChanges(lead, parts), { ids, action, check }, signal).then((result) => {
      const isNews = parts.recorder.state.lead.hasHistory && !signal.aborted;
      const note = `[Retinue] The person called apply_agent_changes. Its result:\n${quote(result.text.slice(0, 2000))}`;
      if (isNews) lead.post(mailOf(parts.recorder, "retinue", note));
      return result;
    });
    this.lifetime.track(applying);
    return applying;
  }

  stopLandings(): void {
    this.#landings.abort();
    this.#landings = sharedController();
  }

  async worktreeDiff(agent: string): Promise<string> {
    const { lead } = this;
    const { workDiff } = await import("../team/landing/actions.js");
    return lead.workspace.secrets.redact(await workDiff(lead, lead.team.get(agent)), lead, lead.env);
  }
}
