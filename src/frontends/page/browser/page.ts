// The report page's script, which the build bundles and the command puts into the file.
import type { PageData } from "../data.js";
import { Board } from "./board.js";
import { h, set } from "./dom.js";
import { changes } from "./files.js";
import { attention, banners, checks, conversation, header, notices, refusals, spending, totals } from "./overview.js";

const data: PageData = JSON.parse(document.getElementById("data")?.textContent ?? "");
const board = new Board(data);
const key = (name: string): HTMLElement => h("kbd", "", name);

document.title = `${data.title || data.run} · Retinue`;
document.body.append(
  h(
    "main",
    "",
    header(data),
    banners(data),
    totals(data),
    attention(data),
    conversation(data),
    checks(data),
    changes(data),
    board.element,
    h("div", "columns", spending(data), refusals(data), notices(data)),
    h(
      "footer",
      "hint",
      key("/"),
      "search",
      key("j"),
      key("k"),
      "next, previous",
      key("Enter"),
      "open",
      key("Esc"),
      "close",
      key("+"),
      key("-"),
      "zoom",
    ),
  ),
);

const links = [...document.querySelectorAll("section")].map(({ id, ariaLabel }) =>
  set(h("a", "", ariaLabel ?? ""), { href: `#${id}` }),
);
document.querySelector("header")?.prepend(h("nav", "", links));

const revealIn = (hash: string): void => board.reveal(new URLSearchParams(hash.slice(1)).get("agent"));
revealIn(location.hash);
addEventListener("hashchange", () => revealIn(location.hash));
// A link to the address that is already shown changes no hash.
addEventListener("click", ({ target }) => {
  if (target instanceof HTMLAnchorElement && target.hash === location.hash) revealIn(target.hash);
});

function closeRow(): void {
  const row = document.activeElement?.closest<HTMLDetailsElement>("details.agent");
  row?.querySelector("summary")?.focus();
  if (row) row.open = false;
}

const KEYS = new Map<string, () => void>([
  ["/", () => board.search.focus()],
  ["j", () => board.move(1)],
  ["k", () => board.move(-1)],
  ["ArrowDown", () => board.move(1)],
  ["ArrowUp", () => board.move(-1)],
  ["Escape", closeRow],
  ["+", () => board.timeline.zoom(0.5)],
  ["=", () => board.timeline.zoom(0.5)],
  ["-", () => board.timeline.zoom(2)],
]);

addEventListener("keydown", (event) => {
  const target = event.target as Element;
  const isArrow = event.key.startsWith("Arrow");
  // Elsewhere, arrows scroll and letters are typed.
  const applies = isArrow ? target.matches("summary.row, [type=search]") : !target.matches("input, select");
  const action = applies && !event.ctrlKey && !event.metaKey && !event.altKey && KEYS.get(event.key);
  if (!action) return;
  event.preventDefault();
  action();
});
