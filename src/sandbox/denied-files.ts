// No mount can keep a command from making a file that fits a pattern, so such a file is set aside afterwards.
import { resolve } from "node:path";
import { isInside, shownPath } from "../base/paths.js";
import { look } from "../files/disk.js";
import { DEFAULTS, keyCovers } from "../policy/rulebook.js";
import type { Scope } from "../policy/scope.js";
import type { SandboxNote } from "./explain.js";
import { type RevertedChange, setAside } from "./guard.js";
import { existing } from "./mounts.js";
import { tellReverted } from "./notice.js";
import type { ShellAgent } from "./state.js";

export interface Recorded {
  notes: SandboxNote[];
  changed: string[];
  changedMeanwhile: string[];
  /** Of a job: what it changed before it went to the background. */
  changedEarlier?: string[];
}

/** The sources of the rules that deny edits, other than the defaults and a delegation's limits. */
export const denyingSources = ({ policy }: Scope): string[] =>
  policy.layers.flatMap(({ source, limit, rules }) =>
    !limit && source !== DEFAULTS && rules.some(({ key, action }) => action === "deny" && keyCovers(key, "edit"))
      ? source
      : [],
  );

interface Vetting {
  agent: ShellAgent;
  writable: string[];
  /** What was denied and there already, and what git was allowed to write. */
  known: string[];
  couldWrite(path: string): boolean;
  keepIn: string;
  isCheckedOut(path: string): Promise<boolean>;
}

const MOST_NAMED = 5;

/** Only what the record credits to this command alone is moved. What another may have made is named. */
export async function withoutDeniedFiles<T extends Recorded>(result: T, how: Vetting): Promise<T> {
  const { agent, known } = how;
  const { scope, workspace } = agent;
  const sources = denyingSources(scope);
  let inGit: Set<string> | undefined;
  const deniedAmong = async (names: string[]) => {
    const denied = new Map<string, string>();
    for (const name of names) {
      const path = resolve(scope.root, name);
      const { action, rule } = scope.policy.decide("edit", path);
      if (action !== "deny" || !sources.includes(rule?.source ?? "")) continue;
      // A link is denied for what it leads to.
      const real = existing(path)?.path ?? path;
      const isKnown = known.some((each) => isInside(each, path) || isInside(each, real));
      if (isKnown || !how.couldWrite(path) || !look(path)) continue;
      // One listing spares a git command for each of a build's files.
      inGit ??= new Set(
        await workspace.git.fields(scope.root, ["ls-files", "-z"], { accepts: () => true }).catch(() => []),
      );
      if (inGit.has(name) && (await how.isCheckedOut(path))) continue;
      denied.set(name, path);
    }
    return denied;
  };
  const own = await deniedAmong(result.changed);
  const shared = await deniedAmong([...(result.changedEarlier ?? []), ...result.changedMeanwhile]);
  const notes: SandboxNote[] = [];
  if (own.size > 0) {
    const moved: RevertedChange[] = [];
    const move = async () => {
      for (const [name, path] of own) {
        // What lies behind a new link may be anywhere.
        const folder = resolve(path, "..");
        if (existing(folder)?.path !== folder || !look(path)) own.delete(name);
        else moved.push({ path, keptAt: setAside(path, how.keepIn) });
      }
    };
    // On record too, so that an undo finds what it expects.
    await workspace.changes.during(agent, how.writable, move);
    notes.push(...tellReverted(agent, moved.slice(0, MOST_NAMED)));
    const more = moved.length - MOST_NAMED;
    if (more > 0) notes.push({ note: `It moved ${more} more such files to ${how.keepIn}.`, isRefusal: true });
  }
  if (shared.size > 0) {
    const names = [...shared.values()].slice(0, MOST_NAMED).map((path) => shownPath(scope.cwd, path));
    const note =
      `A rule denies edits to ${names.join(", ")}, which appeared while this command ran. ` +
      "That may be another's work, so it stays. If this command made it, tell the person.";
    notes.push({ note, isRefusal: false });
  }
  return { ...result, notes: [...result.notes, ...notes], changed: result.changed.filter((name) => !own.has(name)) };
}
