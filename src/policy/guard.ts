import { isInside, shownPath } from "../base/paths.js";
import { type Located, PathRules } from "./path-rules.js";
import { DEFAULTS, type Default, type RuleEntry } from "./rulebook.js";
import type { Rule } from "./rules.js";
import { HARMLESS_NAMES, HOME_CREDENTIALS, PROTECTED_PATHS, SECRET_NAMES } from "./secrets.js";
import { anyNameLike } from "./wildcard.js";

const SECRET =
  "This path holds secrets, which are kept from agents. Use an example file, or ask the person for what you need.";
const PROTECTED =
  "This path holds git's data or the settings of agents, which agents may not change. " +
  "Use git commands for git, and tell the person about any other change that is needed.";

/** A Python environment is often a folder named `.env`. */
const PYTHON_ENVIRONMENT = "**/.env/{bin,lib,lib64,include,share,pyvenv.cfg}";

function compile(key: string): PathRules {
  const deny = (reason: string, patterns: readonly string[]) =>
    patterns.map((pattern): Rule => ({ key, pattern: pattern.toLowerCase(), action: "deny", reason }));
  const rules = [
    ...deny(SECRET, [...SECRET_NAMES, ...HOME_CREDENTIALS.map((path) => `~/${path}`)]),
    ...deny(PROTECTED, key === "edit" ? PROTECTED_PATHS.map((path) => `**/${path}`) : []),
    // The exceptions are not allows, since those would match only in the workspace's top folder.
    ...[...HARMLESS_NAMES, PYTHON_ENVIRONMENT].map((pattern): Rule => ({ key, pattern, action: "ask" })),
  ];
  const layer = { source: DEFAULTS, rules };
  return new PathRules(rules.map((rule, order) => ({ rule, layer, order, catchAll: false })));
}

/** Packages ship agent folders by accident, and an install must be able to replace them. */
function isInPackage({ rule }: RuleEntry, { path, place }: Located): boolean {
  const shown = `/${shownPath(place.root, path)}`;
  const packages = shown.indexOf("/node_modules/");
  return packages >= 0 && packages < shown.indexOf(rule.pattern.slice("**".length));
}

/** On macOS and on Windows drives, `.MCP.json` is `.mcp.json`. The defaults are written in lower case. */
function inLowerCase({ path, place }: Located): Located {
  const start = isInside(place.root, path) ? place.root.length : isInside(place.home, path) ? place.home.length : 0;
  const rest = path.slice(start);
  const lower = rest.toLowerCase();
  return { path: lower === rest ? path : path.slice(0, start) + lower, place };
}

const withLowerCaseName = (entry: RuleEntry): RuleEntry => ({
  ...entry,
  rule: { ...entry.rule, pattern: entry.rule.pattern.replace(/^[^/].*|[^/]*$/, (part) => part.toLowerCase()) },
});

const compiled: { read?: PathRules; edit?: PathRules } = {};

function rulesFor(key: "read" | "edit"): PathRules {
  compiled[key] ??= compile(key);
  return compiled[key];
}

let guardedName: RegExp | undefined;

/** The names that the defaults may single out. Most folders have none, which one search tells. */
export function guardedAmong(names: readonly string[]): string[] {
  // The rules for editing include those for reading.
  guardedName ??= anyNameLike(rulesFor("edit").names());
  const fits = (text: string) => guardedName?.test(`/${text.toLowerCase()}/`);
  return fits(names.join("/")) ? names.filter(fits) : [];
}

/** The default denials that apply to a path because it is secret or protected. */
export function guardedBy(key: "read" | "edit", written: Located): Default[] {
  const located = inLowerCase(written);
  const rules = rulesFor(key);
  const matches = rules.matching(located);
  if (matches.length === 0) return [];
  const isExcepted = (denial: RuleEntry) =>
    (denial.rule.reason === PROTECTED && isInPackage(denial, located)) ||
    matches.some((other) => other.rule.action !== "deny" && rules.covers(denial, other, located));
  return matches
    .filter((entry) => entry.rule.action === "deny" && !isExcepted(entry))
    .map((entry) => ({
      key,
      pattern: entry.rule.pattern,
      action: "deny",
      reason: entry.rule.reason ?? SECRET,
      liftedBy: (allow) =>
        !allow.catchAll &&
        rules.covers(entry, /[A-Z]/.test(allow.rule.pattern) ? withLowerCaseName(allow) : allow, located),
    }));
}
