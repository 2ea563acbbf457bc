// The lanes, and the stretch of time that they all show.
import { type PageAgent, type PageData, PHASES, type Phase, type Span } from "../data.js";
import { button, fill, h, set, svg } from "./dom.js";
import { count, duration, PHASE_NAMES } from "./format.js";

const LEAST_WINDOW_MS = 20;
/** How many steps a whole lane has room for. */
const ROOMY_SPANS = 100;
const BINS = 200;
/** From the bottom of the chart. */
const AT_WORK: Phase[] = ["model", "tools", "person", "other"];
const TICK_STEPS = [1, 2, 5, 10, 20, 50, 100, 200, 500].concat(
  [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21_600, 86_400].map((seconds) => seconds * 1000),
);

const chart = (viewBox: string, className: string, ...paths: SVGElement[]): SVGElement =>
  svg("svg", { class: className, viewBox, preserveAspectRatio: "none", "aria-hidden": "true" }, paths);

const ticks = (className: string, times: number[]): SVGElement =>
  svg("path", { class: className, d: times.map((at) => `M${at} 0v20`).join("") });

const windowOf = (from: number, ms: number): string => `${from} 0 ${Math.max(1, ms)} 20`;

/** As the time limit counts it: without the queue and waiting for a person. */
export const workedMs = ({ phaseMs }: PageAgent): number =>
  phaseMs.reduce((sum, ms, index) => (PHASES[index] === "queued" || PHASES[index] === "person" ? sum : sum + ms), 0);

export function lane(agent: PageAgent, from: number, ms: number, breaks: number[] = []): SVGElement {
  const { spans, phaseMs, refusedAt } = agent;
  // Every step is at least a pixel wide. With room to spare, the brief ones go on top; without, they would hide the rest.
  const isCrowded = spans.length > (ROOMY_SPANS * workedMs(agent)) / ms;
  const longestFirst = [...PHASES.entries()].sort(([a], [b]) => (phaseMs[b] ?? 0) - (phaseMs[a] ?? 0));
  const bars = (isCrowded ? longestFirst.reverse() : longestFirst).flatMap(([index, phase]) => {
    const [top, height] = phase === "queued" || phase === "subagents" ? [8, 4] : [4, 12];
    const box = ([, start, end]: Span): string => `M${start} ${top}H${end}v${height}H${start}z`;
    const d = spans.flatMap((span) => (span[0] === index ? box(span) : [])).join("");
    return d ? svg("path", { class: `phase-${phase}`, d }) : [];
  });
  return chart(windowOf(from, ms), "lane", ticks("break", breaks), ...bars, ticks("refusal", refusedAt));
}

export const swatch = (phase: Phase | "refusal"): HTMLElement => h("i", `swatch phase-${phase}`);

export class Timeline {
  readonly axis = h("div", "axis");
  readonly activity = h("div", "activity");
  readonly controls: HTMLElement;
  readonly #lanes: SVGElement[] = [];
  readonly #whole: number;
  readonly #pan = set(h("input"), { type: "range", step: "any", ariaLabel: "Move along the timeline" });
  #from = 0;
  #ms: number;

  /** `attended` gives the agent that a zoom keeps in view. */
  constructor(
    private readonly data: PageData,
    private readonly attended: () => PageAgent | undefined,
  ) {
    this.#ms = this.#whole = Math.max(1, data.ms);
    this.#pan.oninput = () => this.show(this.#pan.valueAsNumber, this.#ms);
    this.controls = h(
      "div",
      "zoom",
      this.#pan,
      set(
        button("−", () => this.zoom(2)),
        { ariaLabel: "Zoom out", title: "Zoom out (-)" },
      ),
      set(
        button("+", () => this.zoom(0.5)),
        { ariaLabel: "Zoom in", title: "Zoom in (+)" },
      ),
      button("Fit", () => this.show(0, this.#whole)),
    );
    this.show(0, this.#whole);
  }

  get legend(): HTMLElement {
    const used = PHASES.filter((_, index) => index < 4 || this.data.agents.some(({ phaseMs }) => phaseMs[index]));
    const keys = used.map((phase) => h("span", "", swatch(phase), PHASE_NAMES[phase]));
    return h("div", "legend", keys, this.data.refusals > 0 && h("span", "", swatch("refusal"), "Refusal"));
  }

  laneOf(agent: PageAgent): SVGElement {
    const breaks = this.data.breaks.map(({ at }) => at);
    const made = lane(agent, this.#from, this.#ms, breaks);
    this.#lanes.push(made);
    return made;
  }

  zoom(factor: number): void {
    const ms = Math.max(LEAST_WINDOW_MS, this.#ms * factor);
    this.show(this.#centreFor(ms) - ms / 2, ms);
  }

  /** The middle of the attended agent's work if it all fits, or else the nearest moment of it. */
  #centreFor(ms: number): number {
    const centre = this.#from + this.#ms / 2;
    const spans = this.attended()?.spans ?? [];
    const worked = spans.filter(([phase]) => PHASES[phase] !== "queued");
    const shown = worked.length > 0 ? worked : spans;
    const [from, to] = [shown[0]?.[1], shown.at(-1)?.[2]];
    if (from === undefined || to === undefined) return centre;
    if (to - from <= ms) return (from + to) / 2;
    const wanted = Math.min(Math.max(centre, from + ms / 2), to - ms / 2);
    const moments = shown.map(([, start, end]) => Math.min(Math.max(wanted, start), end));
    return moments.reduce((best, at) => (Math.abs(at - wanted) < Math.abs(best - wanted) ? at : best));
  }

  show(from: number, ms: number): void {
    this.#ms = Math.min(this.#whole, Math.max(LEAST_WINDOW_MS, ms));
    this.#from = Math.max(0, Math.min(from, this.#whole - this.#ms));
    const slack = this.#whole - this.#ms;
    set(this.#pan, { max: String(slack), value: String(this.#from), hidden: slack === 0 });
    for (const made of this.#lanes) made.setAttribute("viewBox", windowOf(this.#from, this.#ms));
    this.#drawAxis();
    this.#drawActivity();
  }

  #drawAxis(): void {
    const placed = (at: number, element: HTMLElement): HTMLElement | false => {
      const fraction = (at - this.#from) / this.#ms;
      element.style.left = `${fraction * 100}%`;
      element.classList.toggle("late", fraction > 0.84);
      return fraction >= 0 && fraction <= (element.matches(".pause") ? 1 : 0.9) && element;
    };
    const step = TICK_STEPS.find((ms) => ms * 5 >= this.#ms) ?? this.#ms / 5;
    const times = Array.from({ length: 6 }, (_, index) => (Math.ceil(this.#from / step) + index) * step);
    // Close up, "1 min 5 s" would be the label of several ticks.
    const label = (at: number): string => (step < 1000 || at < 60_000 ? `${count(at / 1000)} s` : duration(at));
    let freeFrom = this.#from;
    const breaks = this.data.breaks.map(({ at, label, idleMs }) => {
      // Labels that would overlap are dropped until the view is closer.
      if (at < freeFrom) return false;
      freeFrom = at + this.#ms / 6;
      return placed(
        at,
        set(h("span", "pause", label), { title: `${label}: ${duration(idleMs)} of idle time is cut here` }),
      );
    });
    fill(
      this.axis,
      times.map((at) => placed(at, h("span", "", label(at)))),
      breaks,
    ).classList.toggle("tall", this.data.breaks.length > 0);
  }

  /** How many subagents were at work, on average, in each slice of the window. */
  #drawActivity(): void {
    const width = this.#ms / BINS;
    const sums = PHASES.map(() => new Float64Array(BINS));
    for (const { spans, isLead } of this.data.agents)
      for (const [phase, from, to] of isLead ? [] : spans) {
        const [start, end] = [(from - this.#from) / width, (to - this.#from) / width];
        const sum = AT_WORK.includes(PHASES[phase] as Phase) && sums[phase];
        for (let bin = Math.max(0, Math.floor(start)); sum && bin < Math.min(BINS, end); bin++)
          sum[bin] = (sum[bin] ?? 0) + Math.min(end, bin + 1) - Math.max(start, bin);
      }
    let heights = new Float64Array(BINS);
    const layers = AT_WORK.map((phase) => {
      heights = heights.map((height, bin) => height + (sums[PHASES.indexOf(phase)]?.[bin] ?? 0));
      const outline = [...heights].map((height) => `V${-height.toFixed(3)}h1`).join("");
      return svg("path", { class: `phase-${phase}`, d: `M0 0${outline}V0z` });
    });
    const most = Math.max(1, Math.round(Math.max(...heights)));
    const whose = this.data.agentsLeftOut > 0 ? "Listed subagents" : "Subagents";
    fill(
      this.activity,
      h("span", "caption", `${whose} at work, up to ${count(most)} at once`),
      chart(`0 ${-most} ${BINS} ${most}`, "stack", ...layers.reverse()),
    );
  }
}
