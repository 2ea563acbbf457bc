// One of an editor's sessions, which is one run.
import { randomUUID } from "node:crypto";
import { fileURLToPath } from "node:url";
import {
  type ClientCapabilities,
  type ContentBlock,
  type NewSessionRequest,
  type PermissionOption,
  type PromptResponse,
  RequestError,
  type RequestPermissionRequest,
  type RequestPermissionResponse,
  type SessionModeState,
  type SessionUpdate,
} from "@agentclientprotocol/sdk";
import { messageOf } from "../../base/errors.js";
import type {
  PromptOptions,
  Request,
  Run,
  RunOptions,
  SandboxMode,
  Settings,
  Supervisor,
  TurnResult,
} from "../../index.js";
import { stopReasonOf, Updates } from "./updates.js";

export interface Editor {
  capabilities: ClientCapabilities;
  update(sessionId: string, update: SessionUpdate): void;
  ask(request: RequestPermissionRequest, signal: AbortSignal): Promise<RequestPermissionResponse>;
}

export type Opening = Pick<NewSessionRequest, "cwd" | "additionalDirectories"> &
  Partial<Pick<NewSessionRequest, "mcpServers">>;

const PLAN = "plan";
const MODES = [
  { id: PLAN, name: "Plan", description: "Only read, and propose a plan to approve" },
  { id: "read-only", name: "Read only", description: "Change nothing" },
  {
    id: "workspace-write",
    name: "Workspace",
    description: "Change files in the workspace; commands run in the sandbox",
  },
  { id: "danger-full-access", name: "Full access", description: "Commands run outside the sandbox" },
];

const COMPACT = { name: "compact", description: "Shorten the conversation" };

const ONCE: PermissionOption = { optionId: "once", name: "Allow", kind: "allow_once" };
const NO: PermissionOption = { optionId: "no", name: "Refuse", kind: "reject_once" };

function settingsOf({ mcpServers = [] }: Opening): Settings {
  const table = (pairs: { name: string; value: string }[]) =>
    Object.fromEntries(pairs.map(({ name, value }) => [name, value]));
  const servers = mcpServers.map((server) => [
    server.name,
    "url" in server
      ? { url: server.url, headers: table(server.headers), transport: server.type === "sse" ? "sse" : undefined }
      : { command: server.command, args: server.args, env: table(server.env) },
  ]);
  return { mcp_servers: Object.fromEntries(servers) };
}

/** A linked file becomes a mention, so that it is read under the same rules as any other. */
function promptOf(blocks: ContentBlock[]): { text: string; options: PromptOptions } {
  const words: string[] = [];
  const data: string[] = [];
  const attachments: NonNullable<PromptOptions["attachments"]> = [];
  for (const block of blocks) {
    if (block.type === "text") words.push(block.text);
    else if (block.type === "resource_link")
      words.push(block.uri.startsWith("file:") ? ` @"${fileURLToPath(block.uri)}" ` : ` ${block.uri} `);
    else if (block.type !== "resource")
      attachments.push({ kind: block.type, mediaType: block.mimeType, base64: block.data });
    else if ("text" in block.resource) data.push(`${block.resource.uri}:\n${block.resource.text}`);
    else data.push(`${block.resource.uri} is not text, and was left out.`);
  }
  const text = words.join("").trim() || (attachments.length > 0 ? "See the attachment." : "");
  return { text, options: { input: data.join("\n\n"), attachments } };
}

export class EditorSession {
  readonly #updates: Updates;
  /** By id, the requests that the editor has been asked, to withdraw them. */
  readonly #asked = new Map<number, AbortController>();
  #prompting: AbortController | undefined;

  private constructor(
    readonly run: Run,
    private readonly editor: Editor,
  ) {
    this.#updates = new Updates(run.id, run.project.place.root, editor.capabilities, editor.update);
  }

  /** With `replay`, the editor is sent the conversation so far. */
  static async open(
    supervisor: Supervisor,
    editor: Editor,
    opening: Opening,
    { replay, ...options }: RunOptions & { resume?: string; replay?: boolean },
  ): Promise<EditorSession> {
    const { cwd, additionalDirectories: addDirs } = opening;
    const run = await supervisor.open({ ...options, cwd, addDirs, config: settingsOf(opening), interactive: true });
    const session = new EditorSession(run, editor);
    const updates = session.#updates;
    for (const event of options.resume ? run.project.runs.events(run.id) : []) {
      if (replay) updates.apply(event, true);
      else updates.state.apply(event);
    }
    run.on((event) => {
      updates.apply(event);
      if (event.type === "request_opened") void session.#ask(event.request);
      if (event.type === "request_closed") session.#asked.get(event.id)?.abort();
    });
    return session;
  }

  get modes(): SessionModeState {
    return { currentModeId: this.run.planning ? PLAN : this.run.sandbox, availableModes: MODES };
  }

  /** What can be said only once the editor has the session's id. */
  greet(notices: string[]): void {
    for (const notice of notices) this.#updates.notice(notice);
    // A fault shows when a command is given.
    this.#announceCommands().catch(() => {});
  }

  async #announceCommands(): Promise<void> {
    const custom = (await this.run.commands())
      .filter(({ name }) => name !== COMPACT.name)
      .map(({ name, description, argumentHint: hint }) => ({ name, description, input: hint ? { hint } : null }));
    this.editor.update(this.run.id, {
      sessionUpdate: "available_commands_update",
      availableCommands: [COMPACT, ...custom],
    });
  }

  setMode(mode: string): void {
    if (mode !== PLAN) this.run.setSandbox(mode as SandboxMode);
    this.run.setPlanning(mode === PLAN);
    this.#tellMode();
  }

  async prompt(blocks: ContentBlock[]): Promise<PromptResponse> {
    if (this.#prompting) throw RequestError.invalidRequest(undefined, "A prompt is under way. Cancel it, or wait.");
    const { text, options } = promptOf(blocks);
    this.#prompting = new AbortController();
    const { signal } = this.#prompting;
    try {
      const turn = text === `/${COMPACT.name}` ? await this.#compact() : await this.#turn(text, options, signal);
      const stopReason = signal.aborted ? "cancelled" : stopReasonOf(turn?.outcome ?? "completed");
      if (!stopReason) throw RequestError.internalError(undefined, turn?.reason ?? turn?.outcome);
      return { stopReason };
    } finally {
      this.#prompting = undefined;
    }
  }

  /** Stops one subagent, or all that is at work. */
  cancel(agent?: string): Promise<void> {
    if (!agent) this.#prompting?.abort();
    return this.run.stop(agent);
  }

  async #compact(): Promise<undefined> {
    await this.run.compact();
    this.#updates.say("The conversation has been shortened.");
  }

  async #turn(text: string, options: PromptOptions, signal: AbortSignal): Promise<TurnResult> {
    const turn = await this.run.prompt(text, options);
    if (!turn.plan || signal.aborted || !(await this.#approves(signal))) return turn;
    const carryingOut = this.run.approvePlan();
    this.#tellMode();
    return carryingOut;
  }

  async #approves(signal: AbortSignal): Promise<boolean> {
    const toolCall = { toolCallId: randomUUID(), title: "Carry out this plan?", kind: "switch_mode" as const };
    const options = [
      { ...ONCE, name: "Approve the plan" },
      { ...NO, name: "Keep planning" },
    ];
    const sessionId = this.run.id;
    this.editor.update(sessionId, { sessionUpdate: "tool_call", ...toolCall, status: "pending" });
    const chosen = await this.#choice({ sessionId, toolCall, options }, signal);
    const isApproved = chosen === ONCE.optionId && !signal.aborted;
    this.editor.update(sessionId, {
      sessionUpdate: "tool_call_update",
      ...toolCall,
      status: isApproved ? "completed" : "failed",
    });
    return isApproved;
  }

  async #ask(request: Request): Promise<void> {
    const { id } = request;
    const withdrawn = new AbortController();
    const sessionId = this.#updates.sessionOf(request.agent);
    this.#asked.set(id, withdrawn);
    // `--yes` and a rule answer within the same tick.
    await Promise.resolve();
    if (withdrawn.signal.aborted) {
      this.#asked.delete(id);
    } else if (request.kind === "approval") {
      const patterns = request.rules.map(({ pattern }) => pattern).join(", ");
      const always: PermissionOption = {
        optionId: "always",
        name: `Allow for this session: ${patterns}`,
        kind: "allow_always",
      };
      const options = patterns ? [ONCE, always, NO] : [ONCE, NO];
      const chosen = await this.#choice(
        { sessionId, toolCall: this.#updates.pending(request), options },
        withdrawn.signal,
      );
      this.#asked.delete(id);
      this.run.answer(id, { decision: chosen === "once" || chosen === "always" ? chosen : "no" });
    } else {
      // The protocol asks only with buttons. An open question is left for the lead to put in its answer.
      const choices = (request.options ?? []).map(
        (name): PermissionOption => ({ ...ONCE, optionId: `:${name}`, name }),
      );
      const toolCall = { toolCallId: `question/${id}`, title: request.question };
      const options = [...choices, { ...NO, name: "Skip" }];
      const chosen = choices.length > 0 && (await this.#choice({ sessionId, toolCall, options }, withdrawn.signal));
      this.#asked.delete(id);
      this.run.answer(
        id,
        chosen && chosen !== NO.optionId ? { decision: "reply", text: chosen.slice(1) } : { decision: "no" },
      );
    }
  }

  /** Nothing, unless the person chose one of the options. An editor that never answers holds up no cancelled prompt. */
  #choice(request: RequestPermissionRequest, signal: AbortSignal): Promise<string | undefined> {
    return new Promise((resolve) => {
      signal.addEventListener("abort", () => resolve(undefined), { once: true });
      this.editor.ask(request, signal).then(
        ({ outcome }) =>
          resolve(
            request.options.find(({ optionId }) => outcome.outcome === "selected" && optionId === outcome.optionId)
              ?.optionId,
          ),
        (error) => {
          if (!signal.aborted)
            this.#updates.notice(`The editor could not be asked, so the answer is no: ${messageOf(error)}`);
          resolve(undefined);
        },
      );
    });
  }

  #tellMode(): void {
    this.editor.update(this.run.id, { sessionUpdate: "current_mode_update", currentModeId: this.modes.currentModeId });
  }
}
