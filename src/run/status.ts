// All of a person's set-up that was found, and what came of it.
import { basename } from "node:path";
import type { Project } from "../api/types.js";
import { plural } from "../base/text.js";
import { foldersUp } from "../config/place.js";
import { type SetupStatus, STATUS_KINDS, type StatusEntry } from "../protocol/status.js";

const IGNORE_FILE = "file tools cannot read what it lists; commands can, unless [permission.read] denies it";

/** An added entry without a path says how things stand with one of that name that is in force. */
export function withAdded(found: StatusEntry[], added: StatusEntry[]): StatusEntry[] {
  const isAbout = (news: StatusEntry, { kind, name, notLoaded }: StatusEntry): boolean =>
    !news.path && !notLoaded && news.kind === kind && news.name === name;
  return [
    ...found.map((entry) => ({ ...entry, ...added.find((news) => isAbout(news, entry)) })),
    ...added.filter((news) => !found.some((entry) => isAbout(news, entry))),
  ];
}

/** What only the project's config, agents and locations have to tell. */
export function entriesOf({ config, agents, locations, place }: Project): StatusEntry[] {
  const unsupported = [
    ...locations.levels.flatMap((level) => locations.inFolder(level, "unsupported")),
    ...locations.personal("unsupported"),
  ];
  const above = locations.options.userFiles ? foldersUp(place.root).slice(1) : [];
  return [
    ...config.layers.flatMap(({ source: path, rules, lists }): StatusEntry[] =>
      lists
        ? [{ kind: "restriction", name: basename(path), path, detail: IGNORE_FILE }]
        : rules
            .filter(({ action }) => action !== "allow")
            .map(
              ({ action, key, pattern }): StatusEntry => ({
                kind: "restriction",
                name: `${action} ${key} ${pattern}`,
                path,
              }),
            ),
    ),
    ...agents
      .filter(({ path }) => path)
      .map(({ name, path, unusable: notLoaded }): StatusEntry => ({ kind: "agent", name, path, notLoaded })),
    ...agents.flatMap(({ name, path, hooks }): StatusEntry[] =>
      hooks
        ? [
            {
              kind: "hook",
              name: `those of ${name}`,
              path,
              notLoaded: hooks.trusted ? undefined : "they are not trusted",
            },
          ]
        : [],
    ),
    ...unsupported.map(
      ({ tool, path }): StatusEntry => ({
        kind: "plugin",
        name: `${tool} ${basename(path)}`,
        path,
        notLoaded: "Retinue cannot use these",
      }),
    ),
    ...above
      .flatMap((level) => locations.inFolder(level, "instructions"))
      .map(
        ({ path }): StatusEntry => ({
          kind: "instructions",
          name: basename(path),
          path,
          notLoaded: "it lies above the project; import it with @",
        }),
      ),
  ];
}

const NOUNS: Record<StatusEntry["kind"], string> = {
  settings: "settings file",
  instructions: "instruction file",
  restriction: "restriction",
  agent: "agent",
  skill: "skill",
  command: "command",
  hook: "hook file",
  mcp: "MCP server",
  plugin: "plugin",
};

export function summaryOf({ entries, notices }: SetupStatus): string {
  const loaded = STATUS_KINDS.flatMap((kind) => {
    const count = entries.filter((entry) => entry.kind === kind && !entry.notLoaded).length;
    return count > 0 ? plural(count, NOUNS[kind]) : [];
  });
  const left = entries.filter(({ notLoaded }) => notLoaded).length;
  const faults = [left > 0 && `${left} not loaded`, notices.length > 0 && plural(notices.length, "note")];
  const line = [loaded.join(", ") || "nothing", ...faults].filter(Boolean).join("; ");
  return `Loaded from your set-up: ${line}. \`retinue status\` shows it all.`;
}
