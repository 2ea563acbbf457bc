// A rule is an instruction file whose front matter says when it applies.

import picomatch from "picomatch";
import { flagOf } from "../agents/fields/draft.js";
import { partsOfMarkdown } from "../agents/front-matter.js";
import { isInside, shownPath } from "../base/paths.js";
import { oneLine } from "../base/text.js";
import type { Location } from "../config/imports/location.js";

export type Rule = { body: string } & (
  | { applies: "always" | "when mentioned" }
  | { applies: "to files"; globs: string[] }
  | { applies: "on a topic"; description: string }
);

/** A list, or one text with commas. A list that was not valid YAML arrives as its text. */
const globsOf = (value: unknown): string[] =>
  [value ?? []]
    .flat()
    .flatMap(
      (item) =>
        String(item)
          .replace(/^\[(.*)\]$/, "$1")
          .replace(/(^|\s)- /g, ",")
          .match(/(?:\{[^{}]*\}|[^,，])+/g) ?? [],
    )
    .map((glob) =>
      glob
        .trim()
        .replace(/^["'“]|["'”]$/g, "")
        .replace(/^\.?\//, ""),
    )
    .filter(Boolean);

export function ruleOf(text: string, { tool }: Location): Rule {
  const { fields, body } = partsOfMarkdown(text);
  const globs = globsOf(fields.get("paths") ?? fields.get("globs") ?? fields.get("applyto"));
  const description = oneLine(String(fields.get("description") ?? ""), 300);
  const always = flagOf(fields.get("alwaysapply"));
  if (always || globs.some((glob) => /^\*\*(\/\*)?$/.test(glob))) return { body, applies: "always" };
  if (globs.length > 0) return { body, applies: "to files", globs };
  if (tool !== "cursor" && tool !== "copilot") return { body, applies: "always" };
  return description ? { body, applies: "on a topic", description } : { body, applies: "when mentioned" };
}

/** A glob of a folder takes in all below it. Only for Claude Code does `*.md` mean the top folder alone. */
export function matcherOf(globs: string[], { tool, level }: Location): (path: string) => boolean {
  const matcher = (list: string[]) =>
    picomatch(
      list
        .map((glob) => (glob.includes("/") || tool === "claude" ? glob.replace(/\/$/, "") : `**/${glob}`))
        .flatMap((glob) => [glob, `${glob}/**`])
        .filter(Boolean),
      { dot: true },
    );
  const excluded = globs.filter((glob) => glob.startsWith("!")).map((glob) => glob.slice(1));
  // Compiled at the first call, so that a start does not pay for it.
  let compiled: Record<"isIn" | "isOut", (path: string) => boolean> | undefined;
  return (path) => {
    compiled ??= { isIn: matcher(globs.filter((glob) => !glob.startsWith("!"))), isOut: matcher(excluded) };
    const below = isInside(level, path) && shownPath(level, path);
    return below !== false && compiled.isIn(below) && !compiled.isOut(below);
  };
}
