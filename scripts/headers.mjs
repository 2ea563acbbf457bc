// Takes the place of the global Headers in the bundles. The openai package needs one, and Node's own loads all of fetch.
import { Headers as Polyfill } from "headers-polyfill";

const namesOf = new WeakMap();

/** The polyfill sorts names with `localeCompare`, whose first call takes a tenth of start-up. The standard sorts by bytes. */
export class Headers extends Polyfill {
  set(name, value) {
    super.set(name, value);
    if (this.has(name)) namesOf.set(this, (namesOf.get(this) ?? new Set()).add(name.toLowerCase()));
  }

  *entries() {
    for (const name of [...(namesOf.get(this) ?? [])].sort()) {
      const values = name === "set-cookie" ? this.getSetCookie() : [this.get(name) ?? []].flat();
      for (const value of values) yield [name, value];
    }
  }
}
