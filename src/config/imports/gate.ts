import { oneLine } from "../../base/text.js";
import type { Notice } from "../../protocol/events.js";
import type { StatusEntry } from "../../protocol/status.js";
import type { Table } from "../files.js";
import type { Trust } from "../settings.js";

/** Whose word a setting stands on. `own` is Retinue's own user config, a flag or the program, and needs no acceptance. */
export type Author = "own" | "user" | "project";

export const WAITING: Record<"user" | "project", string> = {
  user: "it waits for `retinue trust --personal`",
  project: "it waits for `retinue trust`",
};

/** Asks trust about what would widen, and keeps account of what is in force and what is held back. */
export class Gate {
  readonly status: StatusEntry[] = [];
  readonly #held = new Map<string, { author: Author; keys: string[] }>();

  constructor(
    private readonly trust: Trust,
    private readonly userFiles: boolean,
  ) {}

  /** `missed` are the keys to name if it is held back. */
  lets(author: Author, path: string, fields: Table, missed = (): string[] => Object.keys(fields)): boolean {
    if (author === "own" || this.trust.accepts(path, fields, author === "user")) return true;
    this.#held.set(path, { author, keys: [...(this.#held.get(path)?.keys ?? []), ...missed()] });
    return false;
  }

  /** One for each file with something held back. */
  notices(): Notice[] {
    return [...this.#held]
      .filter(([, { keys }]) => keys.length > 0)
      .map(([path, { author, keys }]) => {
        const listed = keys.slice(0, 5).map((key) => oneLine(key, 60));
        const what =
          listed.join(", ") + (keys.length > listed.length ? ` and ${keys.length - listed.length} more` : "");
        const them = keys.length > 1 ? "them" : "it";
        const guards = keys.includes("hooks") ? " Until then, a call that one of the hooks guards asks." : "";
        const remedy = `Run \`retinue trust\` to accept ${them}${this.userFiles ? "" : ", and set userConfig"}`;
        const message =
          author === "user"
            ? `Not started yet: ${what}. Run \`retinue trust --personal\` to accept ${them} for every project.`
            : `Ignored until this project is trusted: ${what}. ${remedy}.`;
        return { path, message: message + guards };
      });
  }
}
