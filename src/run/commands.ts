// A prompt that starts with `/name`.
import { existsSync } from "node:fs";
import { mayUse } from "../agents/definition.js";
import { findAgent } from "../agents/find.js";
import type { CommandShell, CustomCommand, Expansion } from "../api/extension.js";
import { commandNamed } from "../base/command-names.js";
import { RetinueError } from "../base/errors.js";
import { closest, oneLine } from "../base/text.js";
import type { Recorder } from "../journal/recorder.js";
import type { Layer } from "../policy/rules.js";
import type { Roles } from "../roles/roles.js";
import type { Lead } from "../team/lead.js";
import { checkMessage, mailOf } from "../team/mail.js";
import { runShellCommand } from "../tools/run-shell-command.js";
import type { Mentions } from "./mentions.js";

interface CalledCommand extends Pick<Expansion, "text" | "agent" | "model" | "review"> {
  mentions: string;
  layers?: Layer[];
}

export class Commands {
  constructor(
    readonly all: () => Promise<CustomCommand[]>,
    private readonly lead: Lead,
    private readonly roles: Roles,
    private readonly recorder: Recorder,
  ) {}

  /** What the command stands for. Nothing if the prompt only starts with a path, as in "/health returns 500". */
  async call(prompt: string, signal: AbortSignal): Promise<CalledCommand | undefined> {
    const [, word = "", args = ""] = /^\/(\S*)\s*(.*)$/s.exec(prompt) ?? [];
    const commands = await this.all();
    const command = commandNamed(commands, word);
    if (!command) return void this.#unknown(word, args, commands);
    const { name, path = `/${name}` } = command;
    const expanded = await command.expand(args, signal, (line) => this.#shell(line, signal));
    const expansion: Expansion = typeof expanded === "string" ? { text: expanded } : expanded;
    const { text, agent, model, review, mentions = "", rules = [] } = expansion;
    checkMessage(text);
    // Within one layer, a narrower ask would lift a deny.
    const layers = ["deny", "ask"].map((action) => ({
      source: path,
      rules: rules.filter((rule) => rule.action === action),
    }));
    return {
      text,
      mentions,
      model,
      review,
      agent: agent && findAgent(this.roles.project.agents, agent).name,
      layers: rules.length > 0 ? layers : undefined,
    };
  }

  /** Passes on a command that the person gives while the lead is at work. */
  async steer(said: string, mentions: Mentions, signal: AbortSignal): Promise<void> {
    const command = await this.call(said, signal);
    if (!command) return mentions.steer(said, signal);
    const { text, agent, model, layers } = command;
    if (command.review) throw new RetinueError("busy", "A review is a turn of its own. Ask when this one has ended.");
    if (layers) throw new RetinueError("busy", "That command has limits of its own. Give it when this turn has ended.");
    const attached = await mentions.attach(command.mentions, signal);
    if (signal.aborted) return;
    if (agent) return void mentions.delegate({ agent, task: text, model }, attached);
    if (model) this.recorder.notice({ message: `The turn under way keeps its model, and not ${oneLine(model)}.` });
    this.lead.post(mailOf(this.recorder, "person", text + attached.text, attached.attachments));
  }

  async #shell(command: string, signal: AbortSignal): ReturnType<CommandShell> {
    const { lead } = this;
    if (!mayUse(lead.definition, runShellCommand.name))
      return { error: "refused", text: `${lead.definition.name}, which leads, has no shell.` };
    let exitCode: number | null | undefined;
    const result = await lead.callAside(runShellCommand, { command }, signal, async (_, facts) => {
      exitCode = facts?.command?.exitCode;
    });
    return { ...result, exitCode };
  }

  #unknown(word: string, args: string, commands: CustomCommand[]): void {
    if (!/^[\p{L}\p{N}_:-]{1,100}$/u.test(word) || existsSync(`/${word}`)) return;
    const meant = closest(
      word,
      commands.map(({ name }) => name),
    );
    const unknown = `There is no command /${word}`;
    if (!meant && args) this.recorder.notice({ message: `${unknown}, so the prompt is sent as it is.` });
    else {
      const remedy = meant ? `Did you mean /${meant}?` : "`retinue status` lists them.";
      throw new RetinueError("invalid_usage", `${unknown}. ${remedy} To send it as a prompt, put a space before it.`);
    }
  }
}
