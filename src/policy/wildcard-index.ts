import { ANY_WORD, ANYTHING, type Wildcard } from "./wildcard.js";

interface Node<IndexedRule> {
  next?: Map<number, Node<IndexedRule>>;
  items?: IndexedRule[];
}

/** Finds the items whose wildcards fit a text, looking only at those that share its start or its end. */
export class WildcardIndex<IndexedRule extends { wildcard: Wildcard }> {
  readonly #byStart: Node<IndexedRule> = { next: undefined, items: undefined };
  readonly #byEnd: Node<IndexedRule> = { next: undefined, items: undefined };

  add(item: IndexedRule): void {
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

  fitting(text: string): IndexedRule[] {
    const found: IndexedRule[] = [];
    collect(this.#byStart, text, 0, 1, found);
    collect(this.#byEnd, text, text.length - 1, -1, found);
    return found;
  }

  /** The items that could fit once the unknowns in `text` have values. */
  mayFit(text: string): IndexedRule[] {
    const candidates = [...reachable(this.#byStart, text, 0, 1), ...reachable(this.#byEnd, text, text.length - 1, -1)];
    return candidates.filter(({ wildcard }) => wildcard.mayFit(text));
  }
}

function collect<IndexedRule extends { wildcard: Wildcard }>(
  root: Node<IndexedRule>,
  text: string,
  start: number,
  step: number,
  found: IndexedRule[],
): void {
  for (let node: Node<IndexedRule> | undefined = root, at = start; node; at += step) {
    if (node.items) for (const item of node.items) if (item.wildcard.fits(text)) found.push(item);
    node = at >= 0 && at < text.length ? node.next?.get(text.charCodeAt(at)) : undefined;
  }
}

function reachable<IndexedRule>(root: Node<IndexedRule>, text: string, start: number, step: number): IndexedRule[] {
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
