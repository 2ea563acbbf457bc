import { h, set } from "./dom.js";

export const hashOf = (id: string): string => `#${new URLSearchParams({ agent: id })}`;

export const linkTo = (id: string): HTMLElement => set(h("a", "agent-link", id), { href: hashOf(id) });
