// `@name`, `@path` and `@server:uri` in a person's prompt.

import { existsSync, statSync } from "node:fs";
import { resolve } from "node:path";
import type { AgentDefinition } from "../agents/definition.js";
import { findAgent, nameKey } from "../agents/find.js";
import type { ResultCheck } from "../api/result-check.js";
import { unlessAborted } from "../base/async.js";
import { isInside, withHome } from "../base/paths.js";
import { closest, oneLine } from "../base/text.js";
import { describe } from "../broker/judge.js";
import type { Requests } from "../broker/requests.js";
import { realPathOf } from "../files/locate.js";
import type { Recorder } from "../journal/recorder.js";
import type { ToolResult } from "../protocol/events.js";
import type { Attachment } from "../protocol/messages.js";
import type { Delegation } from "../protocol/report.js";
import type { Roles } from "../roles/roles.js";
import type { Lead } from "../team/lead.js";
import { mailOf } from "../team/mail.js";
import type { Subagent } from "../team/subagent.js";
import type { Tool } from "../tools/tool.js";

const MOST_ATTACHED = 20;
const MOST_LOOKED_UP = 200;

/** Not within an address such as `me@example.com`. It takes up only the `@`, since prose may put two in one word. */
const MENTION = /(?<![\w./@+-])[@＠](?=["“]([^"”\n\0]{1,1000})["”]|([^\s"\0]{1,255}))/g;

/** Where a name may end within a word: at punctuation, or at a script that puts no spaces between words. */
const NAME_END =
  /[^\P{P}._/@-]|[`>]|[.](?![\w.-])|[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}\p{sc=Thai}]|$/gu;
/** A sentence may end at the address. */
const RESOURCE = /^([^:]+):([a-z][\w+.-]*:[^，。；、！？）]*[^，。；、！？）.,;:!?)])/i;
const IMAGE = /\.(png|jpe?g|gif|webp|bmp|tiff?)$/i;
const RECORDING = /\.(mp3|wav|flac|ogg|m4a|mp4|mov|webm|mkv)$/i;

export interface Attached {
  /** To follow the prompt. */
  text: string;
  attachments?: Attachment[];
}

/** What a word may start with that is a name, the longest first. */
function namesIn(word: string): string[] {
  return (
    [...word.matchAll(NAME_END)]
      .map(({ index }) => word.slice(0, index))
      .filter((name) => name !== "")
      // `文档/草稿.md` names one file, and no folder, even if there is no such file.
      .filter((name) => /[\w)\]]$/.test(name) || !/^[\p{L}\d_/-]+\.\w/u.test(word.slice(name.length)))
      .reverse()
  );
}

type Mention = { name: string; end: number } & ({ path: string } | { agent: string } | { server: string; uri: string });

const readerOf = (path: string): string =>
  statSync(path).isDirectory()
    ? "list_directory"
    : IMAGE.test(path) || RECORDING.test(path)
      ? "analyze_multimedia"
      : "read_file";

export class Mentions {
  constructor(
    private readonly lead: Lead,
    private readonly roles: Roles,
    private readonly recorder: Recorder,
    private readonly tools: readonly Tool[],
    /** Set if prompts come from a person who also answers these, and not from a script that may pass on others' text. */
    private readonly personsRequests?: Pick<Requests, "ask">,
  ) {}

  /** A prompt that starts with `@name` goes straight to that subagent. Throws if the name looks like a slip for one. */
  addressee(prompt: string): Delegation | undefined {
    const { agents } = this.roles.project;
    const start = prompt.trimStart();
    const [match] = /^[@＠]/.test(start) ? start.matchAll(MENTION) : [];
    if (match?.index !== 0) return;
    const mention = this.#resolve(match, agents, "agent");
    if (mention && !("agent" in mention)) return;
    if (mention) return { agent: mention.agent, task: start.slice(mention.end).replace(/^[\s,:，：、]+/, "") };
    const name = match[1] ?? (match[2] as string).replace(/[,:，：].*/, "");
    if (/[./]/.test(name)) return;
    // Pasted code starts this way too, as with `@Override`.
    const isSlip =
      !/^[A-Z]/.test(name) &&
      closest(
        name,
        agents.map((agent) => agent.name),
      );
    if (isSlip) findAgent(agents, name);
    this.recorder.notice({ message: `No agent or file is named ${oneLine(name)}, so the prompt goes to the lead.` });
  }

  /** The longest name of a file or an agent that a mention starts with. `prefer` settles a name that is both. */
  #resolve(match: RegExpMatchArray, agents: readonly AgentDefinition[], prefer: "agent" | "path"): Mention | undefined {
    const [, quoted, word = ""] = match;
    const [named, server = "", uri = ""] = RESOURCE.exec(quoted ?? word) ?? [];
    if (named && Object.hasOwn(this.roles.project.config.mcp_servers, server))
      return { name: named, end: (match.index ?? 0) + named.length + 1, server, uri };
    for (const name of quoted ? [quoted] : namesIn(word)) {
      const end = (match.index ?? 0) + name.length + (quoted ? 3 : 1);
      const agent = agents.find((each) => nameKey(each.name) === nameKey(name))?.name;
      const path = realPathOf(this.roles.project.place, name);
      if (existsSync(path) && !(agent && prefer === "agent")) return { name, end, path };
      if (agent) return { name, end, agent };
    }
  }

  /** Reads the files that a prompt mentions through the broker, so that they pass the same policy as any other read. */
  async attach(prompt: string, signal: AbortSignal, isTyped = false): Promise<Attached> {
    const { lead, roles, recorder, tools } = this;
    const matches = [...new Map([...prompt.matchAll(MENTION)].map((match) => [match[1] ?? match[2], match])).values()];
    if (matches.length === 0) return { text: "" };
    const agents = roles.delegable();
    const found = matches.slice(0, MOST_LOOKED_UP).flatMap((match) => this.#resolve(match, agents, "path") ?? []);
    const mentions = [...new Map(found.map((mention) => [mention.name, mention])).values()];
    if (mentions.length > MOST_ATTACHED)
      recorder.notice({ message: `Only the first ${MOST_ATTACHED} mentions of a prompt are attached.` });
    const toolNamed = (name: string): Tool => tools.find((tool) => tool.name === name) as Tool;
    const parts: string[] = [];
    const attachments: Attachment[] = [];
    for (const mention of mentions.slice(0, MOST_ATTACHED)) {
      if (!("agent" in mention)) {
        const { name: word } = mention;
        const result = await ("path" in mention
          ? lead.callAside(
              toolNamed(readerOf(mention.path)),
              { path: word },
              signal,
              undefined,
              isTyped ? this.#askerFor(mention) : undefined,
            )
          : this.#readResource(mention, signal));
        if (result.error) recorder.notice({ message: `${word} was not attached. ${result.text}` });
        else if ("path" in mention && !this.addressee(prompt))
          await lead.workedOn([{ key: "read", subject: mention.path }]);
        parts.push(`[Retinue] ${word}, which the person mentioned:\n${result.text}`);
        attachments.push(...(result.attachments ?? []));
      } else if (!this.addressee(prompt)) {
        parts.push(`[Retinue] The person named the agent ${mention.agent}: delegate that part to it.`);
      }
    }
    return {
      text: parts.map((part) => `\n\n${part}`).join(""),
      attachments: attachments.length > 0 ? attachments : undefined,
    };
  }

  /** To give the full path of an image outside the workspace, such as a screenshot, is to approve it. Other rules hold. */
  #askerFor({ name, path }: { name: string; path: string }): Pick<Requests, "ask"> | undefined {
    const { personsRequests: requests } = this;
    const { policy, root } = this.lead.scope;
    // A link in the workspace could lead to another image than the one that they meant.
    if (
      !requests ||
      !IMAGE.test(path) ||
      !/^~?\//.test(name) ||
      isInside(root, resolve(withHome(name, this.roles.project.place.home)))
    )
      return undefined;
    const verdict = policy.decide("read", path);
    if (verdict.rule?.pattern !== "outside the workspace") return undefined;
    return {
      ask: async (request, ...rest) =>
        request.kind === "approval" && request.reason === describe({ ...verdict, subject: path })
          ? { answer: { decision: "once" }, by: "person" }
          : requests.ask(request, ...rest),
    };
  }

  async #readResource({ server, uri }: { server: string; uri: string }, signal: AbortSignal): Promise<ToolResult> {
    const name = `mcp__${server.replace(/[^A-Za-z0-9-]+/g, "_")}__read_resource`;
    const tools = await unlessAborted(this.lead.tools(), signal);
    if (tools.specs.some((spec) => spec.name === name)) return this.lead.callAside(tools.named(name), { uri }, signal);
    return {
      error: "refused",
      text: `The server ${oneLine(server)} offers the lead no resources. /mcp shows its state.`,
    };
  }

  delegate({ agent, task, model }: Delegation, { text, attachments }: Attached, resultCheck?: ResultCheck): Subagent {
    return this.lead.team.delegate(
      { agent, task: task + text, model },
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
    if (/[@＠]/.test(direct?.task ?? said)) return this.attach(said, signal, true).then(pass);
    pass({ text: "" });
  }
}
