// `@name` and `@path` in a person's prompt.

import { existsSync, statSync } from "node:fs";
import { findAgent, nameKey } from "../agents/find.js";
import type { ResultCheck } from "../api/result-check.js";
import { realPathOf } from "../files/locate.js";
import type { Recorder } from "../journal/recorder.js";
import type { Attachment } from "../protocol/messages.js";
import type { Delegation } from "../protocol/report.js";
import type { Roles } from "../roles/roles.js";
import type { Lead } from "../team/lead.js";
import { mailOf } from "../team/mail.js";
import type { Subagent } from "../team/subagent.js";
import type { Tool } from "../tools/tool.js";

const MOST_ATTACHED = 20;
const MENTION = /(?<=^|[\s(，。；：、])@(?:"([^"\n]{1,1000})"|([^\s"，。；：、]{1,1000}))/g;
const MEDIA = /\.(png|jpe?g|gif|webp|bmp|tiff?|mp3|wav|flac|ogg|m4a|mp4|mov|webm|mkv)$/i;

export interface Attached {
  /** To follow the prompt. */
  text: string;
  attachments?: Attachment[];
}

export class Mentions {
  constructor(
    private readonly lead: Lead,
    private readonly roles: Roles,
    private readonly recorder: Recorder,
    private readonly tools: readonly Tool[],
  ) {}

  /** A prompt that starts with `@name` goes straight to that subagent. Throws if the name fits neither an agent nor a file. */
  addressee(prompt: string): Delegation | undefined {
    const { project } = this.roles;
    const [, quoted, bare, task = ""] = /^\s*@(?:"([^"\n]+)"|([^\s,:，：]+))[\s,:，：]*([\s\S]*)$/.exec(prompt) ?? [];
    const name = quoted ?? bare;
    if (!name) return;
    const isAgent = project.agents.some((agent) => nameKey(agent.name) === nameKey(name));
    if (!isAgent && (/[./]/.test(name) || existsSync(realPathOf(project.place, name)))) return;
    return { agent: findAgent(project.agents, name).name, task };
  }

  /** Reads the files that a prompt mentions through the broker, so that they pass the same policy as any other read. */
  async attach(prompt: string, signal: AbortSignal): Promise<Attached> {
    const { lead, roles, recorder, tools } = this;
    const { project } = roles;
    const words = [...prompt.matchAll(MENTION)].map(
      ([, quoted, bare = ""]) => quoted ?? bare.replace(/[.,;:!?)]+$/, ""),
    );
    if (words.length === 0) return { text: "" };
    const toolNamed = (name: string): Tool => tools.find((tool) => tool.name === name) as Tool;
    const parts: string[] = [];
    const attachments: Attachment[] = [];
    for (const word of [...new Set(words)].filter(Boolean).slice(0, MOST_ATTACHED)) {
      const agent = roles.delegable().find(({ name }) => nameKey(name) === nameKey(word));
      const path = word.length < 256 && !word.includes("\0") && realPathOf(project.place, word);
      if (path && existsSync(path)) {
        const tool = statSync(path).isDirectory()
          ? "list_directory"
          : MEDIA.test(path)
            ? "analyze_multimedia"
            : "read_file";
        const result = await lead.callAside(toolNamed(tool), { path: word }, signal);
        if (result.error) recorder.notice({ message: `${word} was not attached. ${result.text}` });
        parts.push(`[Retinue] ${word}, which the person mentioned:\n${result.text}`);
        attachments.push(...(result.attachments ?? []));
      } else if (agent && !this.addressee(prompt)) {
        parts.push(`[Retinue] The person named the agent ${agent.name}: delegate that part to it.`);
      }
    }
    return {
      text: parts.map((part) => `\n\n${part}`).join(""),
      attachments: attachments.length > 0 ? attachments : undefined,
    };
  }

  delegate({ agent, task }: Delegation, { text, attachments }: Attached, resultCheck?: ResultCheck): Subagent {
    return this.lead.team.delegate(
      { agent, task: task + text },
      { reportsBy: "mail", from: "person", resultCheck, attachments },
    );
  }

  /** Passes on what the person says while the lead is at work. It takes time only if there may be files to attach. */
  steer(said: string, signal: AbortSignal): Promise<void> | undefined {
    const direct = this.addressee(said);
    const pass = (attached: Attached): void => {
      if (signal.aborted) return;
      if (direct) this.delegate(direct, attached);
      else this.lead.post(mailOf(this.recorder, "person", said + attached.text, attached.attachments));
    };
    if ((direct?.task ?? said).includes("@")) return this.attach(said, signal).then(pass);
    pass({ text: "" });
  }
}
