// An agent's row, opened: what it claims, beside what the broker saw.
import {
  type CheckView,
  type CommandView,
  type EvidenceView,
  type Excerpt,
  lengthOf,
  type PageAgent,
  type PageData,
  PHASES,
  type RefusalView,
} from "../data.js";
import { type Child, excerpt, h, labelled, paged, pill } from "./dom.js";
import { fileRow, filesBy } from "./files.js";
import { count, counted, duration, PHASE_NAMES, percent, shareOf, tokens, usageParts } from "./format.js";
import { linkTo } from "./links.js";
import type { Query } from "./query.js";
import { lane, swatch } from "./timeline.js";
import { block, transcriptOf } from "./transcript.js";

export const refusal = ({ tool, subject, reason, rule }: RefusalView): Child => [
  h("div", "", h("b", "", tool), " ", h("code", "", subject)),
  h("div", "muted", reason),
  rule && !reason.includes("Rule: ") && h("div", "hint", `Rule: ${rule}`),
];

const evidence = ({ cites, note, unsupported, unchecked }: EvidenceView): HTMLElement =>
  h(
    "div",
    unsupported ? "item unsupported" : "item",
    cites && h("code", "", cites),
    note && h("span", "muted", cites ? ` ${note}` : `“${note}”`),
    unsupported && h("div", "verdict", `Unsupported: ${unsupported}`),
    unchecked && h("div", "hint", `Not checked: ${unchecked}`),
  );

const command = ({ command, status, unsandboxed, isCheck }: CommandView, tone: string): HTMLElement =>
  h(
    "div",
    "item command",
    h("code", "", command),
    isCheck && pill("check", "plain"),
    unsandboxed && pill("unsandboxed", "warn"),
    pill(status, tone),
  );

export const checkRow = ({ command, passed, exitCode, returns, notes, output }: CheckView): Child => [
  h(
    "div",
    "command",
    h("code", "", command),
    returns > 0 && pill(`sent back ${counted(returns, "time")}`, "plain"),
    passed
      ? pill("passed", "good")
      : pill(exitCode === null ? "failed: did not finish" : `failed: exit ${exitCode}`, "bad"),
  ),
  notes.map((note) => h("div", "verdict", note)),
  block(output, "output"),
];

const latestFirst = <Item>({ head, leftOut, tail }: Excerpt<Item>): Excerpt<Item> => ({
  head: tail.toReversed(),
  leftOut,
  tail: head.toReversed(),
});

const path = (name: string): HTMLElement => h("div", "item", h("code", "", name));

/** Without `none`, an empty list is not mentioned. */
function group<Item>(title: string, items: Excerpt<Item>, show: (item: Item) => Child, none?: string): Child {
  const length = lengthOf(items);
  if (length === 0) return none && h("p", "muted", none);
  return [h("h4", "", `${title} (${count(length)})`), excerpt(items, show, 10)];
}

function claims({ claimed, isLead, standing, unchecked }: PageAgent): HTMLElement {
  const status = claimed?.status;
  // A claim of success is green only if the record bears it out.
  const tone = status === "failed" ? "bad" : standing === "completed" && unchecked === 0 ? "good" : "warn";
  return h(
    "div",
    "pane claims",
    h("h3", "", isLead ? "It answered" : "It claims", status && pill(status, tone)),
    block(claimed?.text) || h("p", "muted", claimed ? "It wrote nothing." : "Nothing yet."),
    claimed && [group("Evidence", claimed.evidence, evidence), labelled(claimed.remarks)],
  );
}

function observations(agent: PageAgent, hasFiles: boolean): HTMLElement {
  const { check, landingCheck, failedCommands, passedCommands } = agent;
  const none = lengthOf(failedCommands) === 0 ? "It ran no command." : undefined;
  return h(
    "div",
    "pane observed",
    h("h3", "", "Retinue observed", pill(counted(agent.calls, "tool call"), "plain")),
    check && [h("h4", "", "Check"), h("div", "item", checkRow(check))],
    landingCheck && [h("h4", "", "Check when landing"), h("div", "item", checkRow(landingCheck))],
    !check && !landingCheck && h("p", "muted", `Its ${agent.isLead ? "answer" : "report"} had no check.`),
    group("Failed commands, latest first", latestFirst(failedCommands), (its) => command(its, "bad")),
    group("Commands that passed", passedCommands, (its) => command(its, "good"), none),
    group("Refused", agent.refused, (refused) => h("div", "item refused", refusal(refused))),
    !hasFiles && h("p", "muted", "It changed no file."),
  );
}

function files(data: PageData, agent: PageAgent): Child[] {
  const own = filesBy(data, agent);
  const shared = new Map(filesBy(data).map((file) => [file.path, file]));
  const meanwhile = (name: string): Child => {
    const file = shared.get(name);
    return file ? fileRow(file) : path(name);
  };
  return [
    own.length > 0 && [h("h4", "", `Files (${count(own.length)})`), paged(own, (file) => fileRow(file), 10)],
    group("Changed while its commands and others ran", agent.changedMeanwhile, meanwhile),
  ].filter(Boolean);
}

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

export function agentDetail(data: PageData, agent: PageAgent, query?: Query): Child {
  const { usage, reason, retryOf, retriedBy } = agent;
  const changed = files(data, agent);
  return [
    reason && h("p", agent.standing === "failed" ? "banner bad" : "banner", reason),
    block(agent.task, "task"),
    h("div", "panes", claims(agent), observations(agent, changed.length > 0 || data.files.leftOut > 0)),
    changed.length > 0 && h("div", "pane files", changed),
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
