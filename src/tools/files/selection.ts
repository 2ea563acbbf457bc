// The files that a path and a glob name, less those that the agent may not read.
import { existsSync } from "node:fs";
import { basename, join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { isInside, shownPath, withHome } from "../../base/paths.js";
import { pathAccess, realPathOf } from "../../files/locate.js";
import type { Scope } from "../../policy/scope.js";
import type { Access } from "../../protocol/calls.js";
import { type ToolContext, ToolError } from "../tool.js";
import { openPath } from "./open.js";
import { ripgrep } from "./ripgrep.js";

const WILDCARD = /[*?[{]/;

/** Matching time grows by a power of the name's length with each one. */
const MAX_STARS_IN_A_NAME = 5;

export interface Selection {
  /** The real path that `glob` is relative to. */
  base: string;
  glob?: string;
  /** Where to look: `base`, or the parts of it that the agent is confined to. */
  starts: string[];
  access: Access[];
}

export function selectPath(scope: Scope, path: string, glob?: string): Selection {
  const access = pathAccess("read", scope, path);
  const base = access[0]?.subject as string;
  const reads = [...new Set(scope.reads)].sort();
  const starts = reads
    .filter((start) => isInside(base, start) && !reads.some((other) => other !== start && isInside(other, start)))
    .filter((start) => scope.policy.decide("read", start).action !== "deny" && existsSync(start));
  if (starts.length === 0 || starts[0] === base) return { base, glob, starts: [base], access };
  return { base, glob, starts, access: starts.map((subject) => ({ key: "read", subject })) };
}

/**
 * The folders that a glob spells out are judged like any path. Without a `/`, it matches names at any depth, and a
 * list such as `*.ts, *.js` matches any of them.
 */
export function selectGlob(scope: Scope, path: string, glob: string): Selection {
  if (/^[^{]*,\s*\*/.test(glob)) return selectGlob(scope, path, `{${glob.replace(/,\s*/g, ",")}}`);
  if (glob.startsWith("!")) return selectPath(scope, path, glob.includes("/") ? glob : `!**/${glob.slice(1)}`);
  if (!glob.includes("/")) return selectPath(scope, path, `**/${glob}`);
  const names = (glob.endsWith("/") ? `${glob}**` : glob).split("/");
  const isRooted = names[0] === "" || names[0] === "~";
  let folder = isRooted ? withHome(names.shift() as string, scope.home) : path;
  // A folder may really be called `[id]`.
  const isPlain = (name: string) => !WILDCARD.test(name) || existsSync(realPathOf(scope, `${folder}/${name}`));
  while (names.length > 1 && isPlain(names[0] as string)) folder += `/${names.shift()}`;
  return selectPath(scope, folder || "/", names.join("/"));
}

export function selectPathOrGlob(scope: Scope, text: string): Selection {
  const isGlob = WILDCARD.test(text) && !existsSync(realPathOf(scope, text));
  return isGlob ? selectGlob(scope, ".", text) : selectPath(scope, text);
}

const ignoreFilesOf = ({ policy }: Scope): string[] =>
  policy.layers.flatMap(({ source, lists }) => (lists ? source : []));

/** Ignore files have rules for each file tool and none for `read`, which would bind commands too. */
export function isIgnored(scope: Scope, path: string): boolean {
  const { policy } = scope;
  // Their layers come first.
  if (!policy.layers[0]?.lists) return false;
  return ignoreFilesOf(scope).includes(policy.decide("read_file", path).rule?.source ?? "");
}

/** Has anything judged that was not when the call began, such as the new target of a link. Says what will be left out. */
export async function confirm({ access }: Selection, context: ToolContext): Promise<void> {
  const { caller } = context;
  const names = ignoreFilesOf(caller.scope).map((path) => shownPath(caller.scope.checkout ?? caller.scope.root, path));
  if (names.length > 0)
    caller.note("ignore files", `Listings and searches leave out what is listed in ${names.join(" and ")}.`);
  for (const each of access) {
    if (!context.verdicts.some(({ subject }) => subject === each.subject)) await context.permit(each);
  }
}

/** Whether a file found on the way may be shown. Approving a folder covers the files that the same rule asks about. */
export function isVisible(path: string, { caller, verdicts }: ToolContext): boolean {
  const { action, rule } = caller.scope.policy.decide("read", path);
  if (action === "deny" || isIgnored(caller.scope, path)) return false;
  if (action === "allow") return true;
  return verdicts.some((approved) => isInside(approved.subject, path) && isDeepStrictEqual(approved.rule, rule));
}

async function matcherOf({ base, glob }: Selection): Promise<(path: string) => boolean> {
  if (glob === undefined) return () => true;
  if (glob.split(/[/,]/).some((name) => name.split(/\*+/).length - 1 > MAX_STARS_IN_A_NAME)) {
    throw new ToolError("invalid_arguments", `Use at most ${MAX_STARS_IN_A_NAME} stars in one name of a glob.`);
  }
  const { default: picomatch } = await import("picomatch");
  // Parentheses are common in folder names, and picomatch would read them as a regular expression's.
  const matches = picomatch(glob.replace(/\\?([()|])/g, "\\$1"), { dot: true, posix: true });
  return (path) => matches(path === base ? basename(path) : shownPath(base, path));
}

export interface Found {
  path: string;
  /** What a search printed after the file's name. It starts with a number. */
  hit?: string;
}

/** The selected files in order of path, or with `search` (ripgrep's arguments) their matching lines. */
export async function* walk(selection: Selection, context: ToolContext, search?: string[]): AsyncGenerator<Found> {
  await confirm(selection, context);
  const matches = await matcherOf(selection);
  const args = search ? ["--null", "--with-filename", "--no-heading", ...search] : ["--files"];
  for (const start of selection.starts) {
    const target = openPath(context.caller.scope, start);
    try {
      const isFile = target.stats.isFile();
      if (isFile && !matches(start)) continue;
      if (isFile && !search) {
        yield { path: start };
        continue;
      }
      let [lastName, path, shown] = ["", start, true];
      for await (const lines of ripgrep(args, target, context)) {
        for (const line of lines) {
          const nameEnd = search ? line.indexOf("\0") : line.length;
          // Notes on binary files have no NUL after the name, or no line number after that.
          if (nameEnd < 0 || (search && !/^\0\d/.test(line.slice(nameEnd, nameEnd + 2)))) continue;
          const name = line.slice(0, nameEnd);
          if (!isFile && name !== lastName) {
            [lastName, path] = [name, join(start, name)];
            shown = matches(path) && isVisible(path, context);
          }
          if (shown) yield { path, hit: search && line.slice(nameEnd + 1) };
        }
      }
    } finally {
      target.close();
    }
  }
}
