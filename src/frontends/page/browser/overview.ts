// What stands above and below the timeline: the run as a whole.

import { STANDINGS } from "../../state.js";
import { itemsOf, lengthOf, type PageAgent, type PageData, type TurnView, urgencyOf } from "../data.js";
import { checkRow, refusal } from "./agent.js";
import { type Child, excerpt, folded, h, meter, paged, pill, section } from "./dom.js";
import {
  count,
  counted,
  dateAndTime,
  duration,
  percent,
  shareOf,
  standingText,
  tokens,
  toneOf,
  usageParts,
} from "./format.js";
import { linkTo } from "./links.js";
import { block } from "./transcript.js";

export function header(data: PageData): HTMLElement {
  return h(
    "header",
    "",
    h("p", "brand", "Retinue run"),
    h("h1", "", data.title || "Nothing has been asked yet"),
    h(
      "p",
      "meta",
      pill(data.verdict.text, data.verdict.tone),
      h("span", "", data.workspace),
      h("span", "", dateAndTime(data.startedAt)),
      h("code", "", data.run),
    ),
  );
}

export function banners({ run, state, madeAt, agentsLeftOut, shortened }: PageData): Child {
  const banner = (text: string, command: string) =>
    h("p", "banner", text, " ", h("code", "", `retinue runs ${command}`));
  const cuts = [
    agentsLeftOut > 0 &&
      `The list leaves out ${counted(agentsLeftOut, "subagent")} that least need attention; the totals count them all.`,
    shortened && "Long texts and lists are shortened, and marked where they are.",
  ].filter(Boolean);
  return [
    state === "live" &&
      banner(`This run was still going at ${dateAndTime(madeAt)}. For a newer page:`, `report ${run}`),
    state === "unfinished" && banner("This run was cut short. To carry on:", `resume ${run}`),
    cuts.length > 0 && banner(`${cuts.join(" ")} For everything:`, `show ${run} --json`),
  ];
}

export function totals(data: PageData): HTMLElement {
  const tile = (label: string, figure: string, note: string, tone = "") =>
    h("div", `tile ${tone}`, h("dt", "", label), h("dd", "figure", figure), h("dd", "hint", note));
  const { standings, usage, unsupported } = data;
  const team = STANDINGS.flatMap((name) => (standings[name] > 0 ? `${count(standings[name])} ${name}` : []));
  const turns = lengthOf(data.turns);
  const idle = data.breaks.length > 0 ? "idle time not counted" : "from start to end";
  return h(
    "dl",
    "tiles",
    tile("Subagents", count(data.subagents), team.join(", ") || "none was started"),
    tile("Time", duration(data.ms), turns > 1 ? `${counted(turns, "turn")}, ${idle}` : idle),
    tile("Tokens", tokens(usage), `${usageParts(usage)}${usage.estimated ? "; partly estimated" : ""}`),
    tile("Tool calls", count(data.calls), `${count(data.refusals)} refused`),
    tile("Unsupported evidence", count(unsupported), "claimed, but not borne out", unsupported > 0 ? "warn" : ""),
  );
}

function troubleOf({ standing, reason, claimed, check, landingCheck }: PageAgent): string {
  if (standing === "failed")
    return reason ?? (check?.passed === false ? `Its check failed: ${check.command}` : `It says: ${claimed?.text}`);
  const doubted = claimed && itemsOf(claimed.evidence).find(({ unsupported }) => unsupported);
  if (doubted) return `${doubted.cites || `“${doubted.note}”`}: ${doubted.unsupported}.`;
  const why =
    landingCheck?.passed === false ? ` Merged with the checkout, it failed the check: ${landingCheck.command}` : "";
  return `Its work is in its worktree, and not in the checkout.${why}`;
}

const entry = (name: Child, text: Child): HTMLElement => h("div", "item entry", h("span", "name", name), text);

function trouble(agent: PageAgent): HTMLElement {
  const { id, standing, isUnlanded } = agent;
  const labels = [
    standing !== "completed" && pill(standingText(agent), toneOf(agent)),
    isUnlanded && pill("not landed", "warn"),
  ];
  return entry([linkTo(id), labels], h("span", "clamped", troubleOf(agent)));
}

export function attention({ agents, collisions }: PageData): Child {
  const troubled = agents
    .filter(
      ({ standing, unsupported, isUnlanded }) =>
        standing === "failed" || isUnlanded || (unsupported > 0 && standing !== "retried"),
    )
    .sort((a, b) => +b.isLead - +a.isLead || urgencyOf(a) - urgencyOf(b));
  const wiped = itemsOf(collisions).join(", ");
  return (
    (troubled.length > 0 || wiped !== "") &&
    section(
      "Needs attention",
      wiped && h("p", "banner bad", `One writer's change was wiped out by another in: ${wiped}`),
      paged(troubled, trouble, 5),
    )
  );
}

export function checks({ agents }: PageData): Child {
  const checked = agents.flatMap(({ id, check, landingCheck }) => [
    ...(check ? [{ id, check, isLanding: false }] : []),
    ...(landingCheck ? [{ id, check: landingCheck, isLanding: true }] : []),
  ]);
  checked.sort((a, b) => +a.check.passed - +b.check.passed || b.check.notes.length - a.check.notes.length);
  const row = ({ id, check, isLanding }: (typeof checked)[number]) =>
    entry([linkTo(id), isLanding && pill("landing", "plain")], h("div", "", checkRow({ ...check, output: undefined })));
  return checked.length > 0 && section("Checks", paged(checked, row, 5));
}

const turnBody = ({ prompt, outcome, answer, reason }: TurnView, title = ""): Child => [
  prompt !== title && block(prompt, "task"),
  reason && h("p", outcome === "stopped" ? "banner" : "banner bad", reason),
  block(answer, "answer") || h("p", "muted", outcome ? "There was no answer." : "This turn has not ended."),
];

export function conversation({ turns, title }: PageData): Child {
  const last = itemsOf(turns).at(-1);
  if (!last) return;
  if (lengthOf(turns) === 1) return section("Answer", turnBody(last, title));
  const turn = (its: TurnView): HTMLElement => {
    const prompt = h("span", "subject", its.prompt.split("\n")[0] || "Carried on after a resume");
    const heading = h(
      "summary",
      "heading",
      prompt,
      pill(its.verdict?.text ?? "unfinished", its.verdict?.tone ?? "warn"),
    );
    return Object.assign(
      folded("step call", heading, () => turnBody(its, prompt.textContent)),
      { open: its === last },
    );
  };
  return section("Prompts and answers", excerpt(turns, turn, 50));
}

export function spending({ byRole, usage: whole }: PageData): Child {
  const line = ({ role, model, usage }: PageData["byRole"]["head"][number]): HTMLElement =>
    h(
      "div",
      "item spending",
      h("span", "", h("b", "", role), " ", h("span", "muted", model), h("div", "hint", usageParts(usage))),
      meter(shareOf(usage, whole)),
      h("span", "num", tokens(usage)),
      h("span", "num muted", percent(shareOf(usage, whole))),
    );
  return lengthOf(byRole) > 0 && section("Tokens by role", excerpt(byRole, line, 10));
}

export function refusals({ agents, refusals: total, run }: PageData): Child {
  const all = agents.flatMap(({ id, refused }) => itemsOf(refused).map((its) => ({ id, its })));
  const missing = total - all.length;
  return section(
    "Refusals",
    total === 0 && h("p", "muted", "No call was refused."),
    paged(all, ({ id, its }) => h("div", "item entry", linkTo(id), h("div", "", refusal(its))), 10),
    missing > 0 && h("p", "gap", `${count(missing)} left out. For all: `, h("code", "", `retinue runs show ${run}`)),
  );
}

export const notices = (data: PageData): Child =>
  lengthOf(data.notices) > 0 &&
  section(
    "Notices",
    excerpt(data.notices, (notice) => h("div", "item", notice), 10),
  );
