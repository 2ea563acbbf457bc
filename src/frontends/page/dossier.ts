// All that the page shows of one agent, within its share of the room.
import { shownPath } from "../../base/paths.js";
import { type CommandRecord, type EventOf, type Evidence, LEAD, type Report, type RunEvent } from "../../index.js";
import type { Tally } from "./census.js";
import type { Clock } from "./clock.js";
import type { AgentView, Claimed, EvidenceView, RefusalView } from "./data.js";
import type { Ends, Shears } from "./room.js";
import { Track } from "./track.js";
import { Transcript } from "./transcript.js";

const NAME_BYTES = 200;
const MOST_TEXT_BYTES = 64 << 10;
const LEAST_TEXT_BYTES = 300;

export interface Allowance {
  /** For its transcript. Each of its lists and texts gets a part of as much again. */
  bytes: number;
  spans: number;
}

type Labelled = [label: string, text: string | false | undefined];

export class Dossier {
  readonly #track: Track;
  readonly #transcript: Transcript;
  readonly #refused: Ends<RefusalView>;
  readonly #commands: Ends<CommandRecord>;
  readonly #refusedAt: number[] = [];
  readonly #changed = new Set<string>();
  readonly #changedMeanwhile = new Set<string>();
  readonly #listBytes: number;
  readonly #textBytes: number;
  #brief: Pick<AgentView, "task" | "retryOf" | "facts"> = { task: "", facts: [] };
  #ending: Pick<AgentView, "outcome" | "reason" | "claimed" | "facts"> = { facts: [] };
  #restarts = 0;

  constructor(
    private readonly tally: Tally,
    private readonly clock: Clock,
    private readonly shears: Shears,
    private readonly allowance: Allowance,
    private readonly root: string,
  ) {
    // An agent that fits has nothing cut, however its bytes are spread.
    const parts = tally.bytes <= allowance.bytes ? 1 : 8;
    this.#listBytes = allowance.bytes / parts;
    this.#textBytes = Math.floor(
      Math.min(MOST_TEXT_BYTES, Math.max(LEAST_TEXT_BYTES, this.#listBytes / Math.min(parts, 2))),
    );
    this.#track = new Track(tally.id, clock, allowance.spans);
    this.#transcript = new Transcript(shears, allowance.bytes, this.#textBytes);
    this.#refused = shears.list(this.#listBytes);
    this.#commands = shears.list(this.#listBytes);
  }

  apply(event: RunEvent): void {
    // Every agent hears of a resume, but it is a step only for those that were cut short.
    if (event.type !== "run_resumed" || this.#track.isUnfinished) this.#transcript.apply(event);
    this.#track.apply(event);
    switch (event.type) {
      case "agent_queued":
        this.#queued(event);
        break;
      case "mail_posted":
        if (this.tally.id !== LEAD) this.#ending = { facts: [] };
        break;
      case "agent_started":
        if (this.clock.busy.has(this.tally.id)) this.#ending = { facts: [] };
        break;
      case "tool_ended":
        this.#observe(event);
        break;
      case "agent_restarted":
        this.#restarts++;
        break;
      case "agent_ended":
        this.#reported(event.report);
        break;
      case "turn_ended": {
        if (this.#ending.outcome) break;
        const { outcome, reason, answer } = event;
        const claimed = { text: this.#text(answer), evidence: this.#list<EvidenceView>([]), remarks: [] };
        this.#ending = { outcome, reason: reason && this.#text(reason), claimed, facts: [] };
      }
    }
  }

  finish(): AgentView {
    const { bytes: _, id, role, model, retriedBy, ...tally } = this.tally;
    const track = this.#track;
    track.paintUntil(this.clock.now);
    const restarts = this.#labelled([["Restarts", this.#restarts > 0 && String(this.#restarts)]]);
    const paths = (set: Set<string>) => this.#list([...set].map((path) => this.#literal(path)));
    return {
      ...tally,
      ...this.#brief,
      ...this.#ending,
      id: this.#name(id),
      isLead: id === LEAD,
      role: this.#name(role),
      model: this.#name(model),
      retriedBy: retriedBy && this.#name(retriedBy),
      facts: [...this.#brief.facts, ...restarts, ...this.#ending.facts],
      spans: track.spans,
      coarse: track.coarse,
      phaseMs: track.phaseMs.map(Math.round),
      refusedAt: this.#refusedAt,
      refused: this.#refused.excerpt,
      commands: this.#commands.excerpt,
      filesChanged: paths(this.#changed),
      changedMeanwhile: paths(this.#changedMeanwhile),
      transcript: this.#transcript.finish(),
    };
  }

  #queued({ delegation, nickname }: EventOf<"agent_queued">): void {
    const { task, retryOf, readOnly, offline, worktree, timeoutSeconds, maxTokens, owns, reads } = delegation;
    const paths = (list?: string[]) => list && (list.map((path) => shownPath(this.root, path)).join(", ") || "nothing");
    const limits = [
      readOnly && "read-only",
      offline && "offline",
      worktree && "own worktree",
      timeoutSeconds && `${timeoutSeconds} s`,
      maxTokens && `${maxTokens} tokens`,
    ];
    this.#brief = {
      task: this.#text(task),
      retryOf: retryOf && this.#name(retryOf),
      facts: this.#labelled([
        ["Nickname", nickname],
        ["Limits", limits.filter(Boolean).join(", ")],
        ["Owns", paths(owns)],
        ["Reads only", paths(reads)],
      ]),
    };
  }

  #observe({ facts = {} }: EventOf<"tool_ended">): void {
    const { refusal, command, changed = [], changedMeanwhile = [] } = facts;
    for (const path of changed) this.#changed.add(path);
    for (const path of changedMeanwhile) this.#changedMeanwhile.add(path);
    if (command) this.#commands.add({ ...command, command: this.#literal(command.command) });
    if (!refusal) return;
    const { tool, subject, reason, rule } = refusal;
    this.#refused.add({
      tool: this.#name(tool),
      subject: this.#literal(subject),
      reason: this.#text(reason),
      rule: rule && this.#literal(`${rule.key} "${rule.pattern}" in ${shownPath(this.root, rule.source)}`),
    });
    if (this.#refusedAt.length < this.allowance.spans) this.#refusedAt.push(Math.round(this.clock.now));
  }

  #reported(report: Report): void {
    const { outcome, reason, worktree, lastActivity, observed } = report;
    // Changes in a worktree are found when it is settled.
    for (const path of observed.filesChanged) this.#changed.add(path);
    this.#ending = {
      outcome,
      reason: reason && this.#text(reason),
      claimed: this.#claimed(report),
      facts: this.#labelled([
        ["Last activity", lastActivity],
        ["Worktree", worktree && `${worktree.path} (branch ${worktree.branch})`],
      ]),
    };
  }

  #claimed({ claim, status, text, unsupported }: Report): Claimed {
    const shown = ({ file, line, command, exitCode, note, unsupported }: Evidence): EvidenceView => {
      const place = file && `${file}${line === undefined ? "" : `:${line}`}`;
      const ran = command && `${command}${exitCode === undefined ? "" : ` (exit ${exitCode})`}`;
      const cites = this.#literal([place, ran].filter(Boolean).join(", "));
      return { cites, note: note && this.#text(note), unsupported: unsupported && this.#text(unsupported) };
    };
    // The report's own list also has what was cited in prose.
    const evidence = [...unsupported, ...(claim?.evidence ?? []).filter((piece) => !piece.unsupported)];
    return {
      status,
      text: this.#text(claim?.conclusion ?? text),
      evidence: this.#list(evidence.map(shown)),
      remarks: this.#labelled([
        ["Impact", claim?.impact],
        ["Suggestion", claim?.suggestion],
        ["Unknowns", claim?.unknowns],
      ]),
    };
  }

  #labelled(pairs: Labelled[]): [string, string][] {
    return pairs.flatMap(([label, text]) => (text ? [[label, this.#text(text)]] : []));
  }

  #list<Item>(items: Item[]) {
    return this.shears.list(this.#listBytes, items).excerpt;
  }

  #text(text: string): string {
    return this.shears.text(text, this.#textBytes);
  }

  #literal(text: string): string {
    return this.shears.literal(text, this.#textBytes);
  }

  #name(name: string): string {
    return this.shears.literal(name, NAME_BYTES);
  }
}
