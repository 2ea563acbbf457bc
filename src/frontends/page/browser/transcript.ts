import { type Entry, itemsOf, lengthOf, type PageAgent, type PageData } from "../data.js";
import { type Child, folded, fromEnd, h, paged, pill, rowsOf, set } from "./dom.js";
import { count, counted, duration, timeOfDay } from "./format.js";
import type { Query } from "./query.js";

const STEPS_AT_A_TIME = 200;
const MOST_MARKS = 100;

export const textsOf = ({ title, subject, given, text, fault }: Entry): (string | undefined)[] => [
  title,
  subject,
  given,
  text,
  fault,
];

function marked(text: string, query?: Query): Child {
  const pieces = query ? text.split(query.any) : [text];
  const first = pieces.slice(0, MOST_MARKS * 2).map((piece, index) => (index % 2 ? h("mark", "", piece) : piece));
  return [first, pieces.slice(MOST_MARKS * 2).join("")];
}

/** It can be scrolled, so the keyboard must reach it. */
export const block = (text: string | undefined, className = "", query?: Query): Child =>
  text && set(h("pre", className, marked(text, query)), { tabIndex: text.length > 600 ? 0 : -1 });

function step(entry: Entry, query?: Query): HTMLElement {
  const { kind, at, title, subject, given, text, ms, tokens, fault } = entry;
  const figures = [ms !== undefined && duration(ms), tokens !== undefined && `${count(tokens)} tokens`, timeOfDay(at)];
  const heading = [
    h("b", "", title),
    subject && h("code", "subject", marked(subject, query)),
    fault && pill(fault, fault === "no result" ? "warn" : "bad"),
    h("span", "figures", figures.filter(Boolean).join(" · ")),
  ];
  const body = (): Child => [block(given, "code", query), block(text, kind === "call" ? "code" : "", query)];
  if (kind !== "call") return h("div", `step ${kind}`, h("div", "heading", heading), body());
  return set(folded("step call", h("summary", "heading", heading), body), { open: Boolean(query || fault) });
}

export const showCommand = ({ run }: PageData, { id }: PageAgent): HTMLElement =>
  h("code", "", `retinue runs show ${run} --agent ${/^[\w.-]+$/.test(id) ? id : `'${id.replaceAll("'", "'\\''")}'`}`);

export function transcriptOf(data: PageData, agent: PageAgent, query?: Query): Child {
  const { transcript } = agent;
  const prompt = data.prompts.find(([role]) => role === agent.role)?.[1];
  // The words may lie in different steps. Those that have the most of them come first.
  const found = itemsOf(transcript)
    .map((entry) => ({ entry, score: query?.score(textsOf(entry)) ?? 0 }))
    .filter(({ score }) => score > 0)
    .sort((a, b) => b.score - a.score);
  const command = showCommand(data, agent);
  const whole = folded("fold", h("summary", "", `Transcript, ${counted(lengthOf(transcript), "step")}`), () => [
    prompt && folded("step call", h("summary", "heading", h("b", "", "System prompt")), () => block(prompt)),
    fromEnd(
      rowsOf(transcript, (entry) => step(entry), ["For all of it: ", command.cloneNode(true)]),
      STEPS_AT_A_TIME,
    ),
    h("p", "hint", "In a terminal: ", command),
  ]);
  if (found.length === 0) return whole;
  const hits = folded("fold", h("summary", "", `Found in ${counted(found.length, "step")}`), () =>
    paged(found, ({ entry }) => step(entry, query), 20),
  );
  return [set(hits, { open: true }), whole];
}
