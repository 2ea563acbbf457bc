// The only ways in which the page is built. Strings become text nodes, so nothing is ever parsed as HTML.
import type { Excerpt } from "../data.js";
import { count } from "./format.js";

export type Child = Node | string | false | undefined | Child[];

const nodesOf = (child: Child): (Node | string)[] =>
  Array.isArray(child) ? child.flatMap(nodesOf) : child ? [child] : [];

export function fill<Parent extends Element>(parent: Parent, ...children: Child[]): Parent {
  parent.replaceChildren(...nodesOf(children));
  return parent;
}

export function h<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  className = "",
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const element = document.createElement(tag);
  if (className) element.className = className;
  return fill(element, children);
}

export function svg(tag: "svg" | "path", attributes: Record<string, string>, ...children: Child[]): SVGElement {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return fill(element, children);
}

export const set = <Target extends Element>(element: Target, properties: Partial<Target>): Target =>
  Object.assign(element, properties);

export const button = (label: Child, onclick: () => void, className = ""): HTMLButtonElement =>
  set(h("button", className, label), { type: "button", onclick });

export const section = (title: string, ...children: Child[]): HTMLElement =>
  set(h("section", "card", h("h2", "", title), children), {
    ariaLabel: title,
    id: title.toLowerCase().replaceAll(" ", "-"),
  });

/** Its content is built when it is first opened. */
export function folded(className: string, summary: HTMLElement, content: () => Child): HTMLDetailsElement {
  const details = h("details", className, summary);
  details.addEventListener("toggle", () => details.append(...nodesOf(content())), { once: true });
  return details;
}

/** A long list, `step` items at a time. */
export function paged<Item>(items: Item[], show: (item: Item) => Child, step: number): HTMLElement {
  const list = h("div", "list");
  const more = h("p", "more");
  let shown = 0;
  function extend(by: number): void {
    const added = nodesOf(items.slice(shown, shown + by).map(show));
    const hadFocus = more.contains(document.activeElement);
    for (const node of added) list.append(node);
    shown += by;
    const left = items.length - shown;
    fill(
      more,
      left > step && button(`Show ${count(step)} more`, () => extend(step)),
      left > 0 && button(`Show all ${count(items.length)}`, () => extend(left)),
    );
    if (!hadFocus || !(added[0] instanceof HTMLElement)) return;
    (added[0].querySelector("summary") ?? set(added[0], { tabIndex: -1 })).focus();
  }
  extend(step);
  return h("div", "", list, more);
}

/** A long list in a box that is scrolled to its end. Earlier rows are made `step` at a time. */
export function fromEnd(rows: (() => Child)[], step: number): HTMLElement {
  const list = h("div", "list");
  const more = h("p", "more");
  const box = h("div", "scroller", more, list);
  let left = rows.length;
  function extend(by: number): void {
    const below = box.scrollHeight - box.scrollTop;
    const hadFocus = more.contains(document.activeElement);
    const from = Math.max(0, left - by);
    list.prepend(
      fill(
        h("div"),
        rows.slice(from, left).map((make) => make()),
      ),
    );
    left = from;
    fill(
      more,
      left > step && button(`Show ${count(step)} earlier`, () => extend(step)),
      left > 0 && button(`Show all ${count(rows.length)}`, () => extend(left)),
    );
    box.scrollTop = box.scrollHeight - below;
    if (hadFocus) box.focus({ preventScroll: true });
  }
  extend(step);
  // Steps that start open are filled a moment later, so it follows the end until the reader takes over.
  const following = new ResizeObserver(() => box.scrollTo(0, box.scrollHeight));
  following.observe(list);
  for (const type of ["wheel", "pointerdown", "keydown", "click"])
    box.addEventListener(type, () => following.disconnect(), { passive: true });
  return set(box, { tabIndex: 0, role: "group", ariaLabel: "Steps" });
}

/** What makes each row of an excerpt, with `gap` where some were left out. */
export function rowsOf<Item>(
  { head, leftOut, tail }: Excerpt<Item>,
  show: (item: Item) => Child,
  gap: Child,
): (() => Child)[] {
  const lazy = (item: Item) => () => show(item);
  const notice = () => h("p", "gap", `${count(leftOut)} left out here. `, gap);
  return [...head.map(lazy), ...(leftOut > 0 ? [notice] : []), ...tail.map(lazy)];
}

export const excerpt = <Item>(items: Excerpt<Item>, show: (item: Item) => Child, step: number): HTMLElement =>
  paged(rowsOf(items, show, "The journal has them all."), (make) => make(), step);

export const pill = (text: string, tone: string): HTMLElement => h("span", `pill ${tone}`, text);

export const labelled = (pairs: [string, Child][]): HTMLElement =>
  h(
    "dl",
    "facts",
    pairs.map(([label, value]) => value && h("div", "", h("dt", "", label), h("dd", "", value))),
  );

export function meter(fraction: number): HTMLElement {
  const bar = h("i");
  bar.style.width = `${fraction * 100}%`;
  return h("span", "meter", bar);
}
