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
const WORD = /(?:"[^"]*"|'[^']*'|[^\s;&|()"'])+|[;&|(\n]/g;
const PROJECT_FOLDER = /^\$\{?\w*PROJECT_DIR\}?\//;
/** What can stand before the script in a command: a flag, a variable's value, or a program that runs it. */
const BEFORE_SCRIPT =
  /^(-.*|\w+=.*|(.*\/)?((ba|z)?sh|node|python[\d.]*|ruby|perl|php|bun|deno|tsx|npx|uv|run|env|exec|source|\.|if|then|!))$/;

/** The commands in an event's hooks, each as its words, whatever the tool's format. */
function commandsIn(value: unknown): string[][] {
  if (typeof value === "string") return [(value.match(WORD) ?? []).map((word) => word.replace(/["']/g, ""))];
  if (Array.isArray(value)) return value.flatMap(commandsIn);
  if (!isTable(value)) return [];
  const { hooks, command, args, bash } = value;
  return args || Array.isArray(command) ? [[command, args].flat().map(String)] : commandsIn([hooks, command, bash]);
}

/** The words that name what is run. A file that a guard only looks at or for stays writable. */
function scriptsIn(words: string[]): string[] {
  let isAtStart = true;
  return words.filter((word) => {
    const isScript = isAtStart && !BEFORE_SCRIPT.test(word);
    isAtStart = /^[;&|(\n]$/.test(word) || (isAtStart && !isScript);
    return isScript && /[./]/.test(word);
  });
}

/** Rules that ask before an edit to a script in the workspace that a guard runs. */
export function guardScriptLayers(blocks: HookBlock[], { root, cwd }: Place): Layer[] {
  return blocks.flatMap(({ path: source, hooks, trusted }) => {
    const guards = trusted && isTable(hooks) ? Object.entries(hooks).filter(([event]) => GUARD_EVENT.test(event)) : [];
    const scripts = commandsIn(guards.map(([, groups]) => groups))
      .flatMap(scriptsIn)
      .flatMap((word) => foldersUp(cwd, root).map((folder) => resolve(folder, word.replace(PROJECT_FOLDER, ""))))
      .filter((path) => existsSync(path) && statSync(path).isFile())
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
