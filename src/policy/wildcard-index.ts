import { ANY_WORD, ANYTHING, type Wildcard } from "./wildcard.js";

interface Node<Item> {
  next?: Map<number, Node<Item>>;
  items?: Item[];
}

/** Finds the items whose wildcards fit a text, looking only at those that share its start or its end. */
export class WildcardIndex<Item extends { wildcard: Wildcard }> {
  readonly #byStart: Node<Item> = { next: undefined, items: undefined };
  readonly #byEnd: Node<Item> = { next: undefined, items: undefined };

  add(item: Item): void {
    const { prefix, suffix } = item.wildcard;
    const fromEnd = suffix.length > prefix.length;
    const { length } = fromEnd ? suffix : prefix;
    let node = fromEnd ? this.#byEnd : this.#byStart;
    for (let at = 0; at < length; at++) {
      const code = fromEnd ? suffix.charCodeAt(length - 1 - at) : prefix.charCodeAt(at);
      const child = node.next?.get(code) ?? { next: undefined, items: undefined };
      node.next ??= new Map();
      node.next.set(code, child);
      node = child;
    }
    node.items ??= [];
    node.items.push(item);
  }

  fitting(text: string): Item[] {
    const found: Item[] = [];
    collect(this.#byStart, text, 0, 1, found);
    collect(this.#byEnd, text, text.length - 1, -1, found);
    return found;
  }

  /** The items that could fit once the unknowns in `text` have values. */
  mayFit(text: string): Item[] {
    const candidates = [...reachable(this.#byStart, text, 0, 1), ...reachable(this.#byEnd, text, text.length - 1, -1)];
    return candidates.filter(({ wildcard }) => wildcard.mayFit(text));
  }
}

function collect<Item extends { wildcard: Wildcard }>(
  root: Node<Item>,
  text: string,
  start: number,
  step: number,
  found: Item[],
): void {
  for (let node: Node<Item> | undefined = root, at = start; node; at += step) {
    if (node.items) for (const item of node.items) if (item.wildcard.fits(text)) found.push(item);
    node = at >= 0 && at < text.length ? node.next?.get(text.charCodeAt(at)) : undefined;
  }
}

function reachable<Item>(root: Node<Item>, text: string, start: number, step: number): Item[] {
  const nodes = [root];
  let at = start;
  for (let passed = 0; passed < nodes.length; passed++) {
    const next = nodes[passed]?.next;
    if (text[at] === ANYTHING || text[at] === ANY_WORD) nodes.push(...(next?.values() ?? []));
    else {
      const child = next?.get(text.charCodeAt(at));
      if (child) nodes.push(child);
      at += step;
    }
  }
  return nodes.flatMap(({ items }) => items ?? []);
}
