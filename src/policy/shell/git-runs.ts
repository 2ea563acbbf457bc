import { quoted } from "../../base/shell-quote.js";
import { ANYTHING, hasUnknown } from "../wildcard.js";
import type { GitCall } from "./git.js";
import { isOption, operandsOf } from "./words.js";
import type { Inner } from "./wrappers.js";

const NAMES_PROGRAM = /^pager\.|(?:pager|editor|command|cmd|fsmonitor|external|helper|textconv)$/i;

/** What git runs for a call: an alias given with `-c`, a setting that names a program, or a subcommand's command. */
export function gitRuns({ args: [name = "", ...args], settings, folders }: GitCall): Inner[] {
  const mayHideSubcommand = [...folders, ...settings].some((value) => value.includes(ANYTHING));
  const inner: Inner[] = mayHideSubcommand ? [{ words: ["git", ANYTHING] }] : [];
  const isAlias = (setting: string) => setting.toLowerCase().startsWith(`alias.${name.toLowerCase()}=`);
  const alias = settings.findLast(isAlias)?.replace(/^[^=]*=/, "");
  if (alias !== undefined) {
    const others = settings.filter((each) => !isAlias(each)).map((each) => `-c ${quoted(each)}`);
    const start = alias[0] === "!" ? alias.slice(1) : ["git", ...others, alias].join(" ");
    inner.push({ source: [start, ...args.map(quoted)].join(" ") });
  }
  for (const setting of settings) {
    const [, key = "", value = ""] = /^([^=]*)=?(.*)$/s.exec(setting) ?? [];
    if (hasUnknown(key)) inner.push({ words: [ANYTHING] });
    else if (NAMES_PROGRAM.test(key)) inner.push({ source: value.replace(/^!/, "") });
  }
  const [action] = operandsOf(args);
  const rest = args.slice(args.indexOf(action ?? "") + 1);
  if (name === "bisect" && action === "run") inner.push({ words: rest });
  if (name === "submodule" && action === "foreach") {
    inner.push({ source: rest.slice(rest.findIndex((word) => !isOption(word))).join(" ") });
  }
  if (name === "rebase" || name === "difftool") {
    for (const [at, word] of args.entries()) {
      const option = /^(?:-x|--exec=?|--extcmd=?)(.*)$/s.exec(word);
      if (option) inner.push({ source: option[1] || (args[at + 1] ?? "") });
    }
  }
  return inner;
}
