// An agent that could rewrite a guard's script could turn the guard off.
import { existsSync, statSync } from "node:fs";
import { resolve } from "node:path";
import { isInside } from "../base/paths.js";
import { literalPattern } from "../policy/path-rules.js";
import type { Layer, Place } from "../policy/rules.js";
import { isTable } from "./files.js";
import type { HookBlock } from "./hook-blocks.js";
import { foldersUp, realPath } from "./place.js";

const GUARD_EVENT = /^(pre.?tool|before.?(tool|shell|mcp|read)|permission)/i;
const WORD = /(?:"[^"]*"|'[^']*'|\$\([^()]*\)|[^\s;&|()"'])+|[;&|(\n]/g;
/** A variable or a command that gives a folder, which is taken to be the project's. */
const SOME_FOLDER = /^\$(\w+|\{.*?\}|\(.*?\))\//;
/** What can stand before a program. */
const PREFIX = /^(-.*|\w+=.*|\d\S*|(.*\/)?(env|exec|command|timeout|time|nice)|if|then|else|[!{])$/;
/** A program that runs the first file among its arguments. */
const RUNNER =
  /^(.*\/)?((ba|da|z)?sh|node|python[\d.]*|ruby|perl|php|bunx?|deno|tsx|npx|pnpm|yarn|uv|poetry|pwsh|source|\.)$/;

const wordsIn = (line: string): string[] => (line.match(WORD) ?? []).map((word) => word.replace(/["']/g, ""));

/** The commands in an event's hooks, each as its words, whatever the tool's format. */
function commandsIn(value: unknown): string[][] {
  if (typeof value === "string") return [wordsIn(value)];
  if (Array.isArray(value)) return value.flatMap(commandsIn);
  if (!isTable(value)) return [];
  const { hooks, command, args, bash } = value;
  return args || Array.isArray(command) ? [[command, args].flat().map(String)] : commandsIn([hooks, command, bash]);
}

/** The files that are run. One that a guard only looks at or for stays writable. */
function scriptsIn(words: string[], filesNamed: (word: string) => string[]): string[] {
  let expected: "program" | "script" | undefined = "program";
  return words.flatMap((word, at) => {
    if (/^[;&|(\n]$/.test(word)) expected = "program";
    else if (expected && RUNNER.test(word)) expected = "script";
    else if (expected && /sh -\w*c$/.test(words.slice(Math.max(0, at - 2), at).join(" "))) {
      expected = undefined;
      return scriptsIn(wordsIn(word), filesNamed);
    } else if (expected) {
      const files = expected === "script" || word.includes("/") ? filesNamed(word) : [];
      const isPassed = expected === "script" ? files.length === 0 : PREFIX.test(word);
      if (isPassed) return [];
      expected = undefined;
      return files;
    }
    return [];
  });
}

/** Rules that ask before an edit to a script in the workspace that a guard runs. */
export function guardScriptLayers(blocks: HookBlock[], { root, cwd, home }: Place): Layer[] {
  const filesNamed = (word: string): string[] => {
    const name = word.replace(/^(~|\$HOME|\$\{HOME\})(?=\/)/, () => home).replace(SOME_FOLDER, "");
    return foldersUp(cwd, root)
      .map((folder) => resolve(folder, name))
      .filter((path) => existsSync(path) && statSync(path).isFile());
  };
  return blocks.flatMap(({ path: source, hooks, trusted }) => {
    const guards = trusted && isTable(hooks) ? Object.entries(hooks).filter(([event]) => GUARD_EVENT.test(event)) : [];
    const scripts = commandsIn(guards.map(([, groups]) => groups))
      .flatMap((words) => scriptsIn(words, filesNamed))
      .map(realPath)
      .filter((path) => isInside(root, path));
    const rules = [...new Set(scripts)].map((path) => ({
      key: "edit",
      pattern: literalPattern(path),
      action: "ask" as const,
      reason: `A hook in ${source} runs this script to guard tool calls.`,
    }));
    return rules.length > 0 ? { source, rules } : [];
  });
}
