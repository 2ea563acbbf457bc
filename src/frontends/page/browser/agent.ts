// An agent's row, opened: what it claims, beside what the broker saw.
import type { CommandRecord } from "../../../protocol/calls.js";
import {
  type EvidenceView,
  type Excerpt,
  lengthOf,
  type PageAgent,
  type PageData,
  PHASES,
  type RefusalView,
} from "../data.js";
import { type Child, excerpt, h, labelled, pill, set } from "./dom.js";
import { count, counted, duration, PHASE_NAMES, percent, shareOf, tokens, usageParts } from "./format.js";
import { lane, swatch } from "./timeline.js";
import { block, transcriptOf } from "./transcript.js";

const STATUS_TONES = { success: "good", partial: "warn", failed: "bad" };

export const linkTo = (id: string): HTMLElement =>
  set(h("a", "agent-link", id), { href: `#${new URLSearchParams({ agent: id })}` });

export const refusal = ({ tool, subject, reason, rule }: RefusalView): Child => [
  h("div", "", h("b", "", tool), " ", h("code", "", subject)),
  h("div", "muted", reason),
  rule && !reason.includes("Rule: ") && h("div", "hint", `Rule: ${rule}`),
];

const evidence = ({ cites, note, unsupported }: EvidenceView): HTMLElement =>
  h(
    "div",
    unsupported ? "item unsupported" : "item",
    cites && h("code", "", cites),
    note && h("span", "muted", ` ${note}`),
    unsupported && h("div", "verdict", `Unsupported: ${unsupported}`),
  );

const command = ({ command, exitCode, unsandboxed }: CommandRecord): HTMLElement =>
  h(
    "div",
    "item command",
    h("code", "", command),
    unsandboxed && pill("unsandboxed", "warn"),
    pill(exitCode === null ? "killed" : `exit ${exitCode}`, exitCode === 0 ? "good" : "bad"),
  );

const path = (name: string): HTMLElement => h("div", "item", h("code", "", name));

/** Without `none`, an empty list is not mentioned. */
function group<Item>(title: string, items: Excerpt<Item>, show: (item: Item) => Child, none?: string): Child {
  const length = lengthOf(items);
  if (length === 0) return none && h("p", "muted", none);
  return [h("h4", "", `${title} (${count(length)})`), excerpt(items, show, 10)];
}

function claims({ claimed, isLead }: PageAgent): HTMLElement {
  const status = claimed?.status;
  return h(
    "div",
    "pane claims",
    h("h3", "", isLead ? "It answered" : "It claims", status && pill(status, STATUS_TONES[status])),
    block(claimed?.text) || h("p", "muted", claimed ? "It wrote nothing." : "Nothing yet."),
    claimed && [group("Evidence", claimed.evidence, evidence), labelled(claimed.remarks)],
  );
}

const observations = (agent: PageAgent): HTMLElement =>
  h(
    "div",
    "pane observed",
    h("h3", "", "Retinue observed", pill(counted(agent.calls, "tool call"), "plain")),
    group("Files changed", agent.filesChanged, path, "It changed no file."),
    group("Commands", agent.commands, command, "It ran no command."),
    group("Refused", agent.refused, (refused) => h("div", "item refused", refusal(refused))),
    group("Changed meanwhile, by it or another", agent.changedMeanwhile, path),
  );

/** Its lane at its own scale, since in a long run its row shows only a sliver. */
function timeSpent(agent: PageAgent): Child {
  const from = agent.spans.find(([phase]) => PHASES[phase] !== "queued")?.[1];
  const to = agent.spans.at(-1)?.[2] ?? 0;
  const totals = PHASES.map((phase, index) => {
    const ms = agent.phaseMs[index] ?? 0;
    return ms > 0 && h("span", "", swatch(phase), `${PHASE_NAMES[phase]} `, h("b", "", duration(ms)));
  });
  return h(
    "div",
    "spent",
    from !== undefined && lane(agent, from, to - from),
    h(
      "div",
      "legend",
      totals,
      agent.coarse && h("span", "", "Short steps are merged in the bar; the totals are exact."),
    ),
  );
}

export function agentDetail(data: PageData, agent: PageAgent, query?: RegExp): Child {
  const { usage, reason, retryOf, retriedBy } = agent;
  return [
    reason && h("p", agent.standing === "failed" ? "banner bad" : "banner", reason),
    block(agent.task, "task"),
    h("div", "panes", claims(agent), observations(agent)),
    labelled([
      ["Model", agent.model],
      ["Tokens", `${tokens(usage)}, ${percent(shareOf(usage, data.usage))} of the run: ${usageParts(usage)}`],
      ["Retry of", retryOf && linkTo(retryOf)],
      ["Retried by", retriedBy && linkTo(retriedBy)],
      ...agent.facts,
    ]),
    timeSpent(agent),
    transcriptOf(data, agent, query),
  ];
}
