import { parse } from "node:path";
import { isInside } from "../base/paths.js";
import { plural } from "../base/text.js";
import type { Location } from "../config/imports/location.js";
import { Locations } from "../config/imports/locations.js";
import { BUILT_IN_AGENTS } from "./built-in.js";
import type { AgentDefinition } from "./definition.js";
import { nameKey } from "./find.js";
import type { Catalog, ReadOptions } from "./precedence.js";
import type { AgentNotice } from "./source.js";

export type { AgentNotice };

export interface CatalogOptions extends ReadOptions {
  /** Whether to read the user's own folders too. */
  userFiles: boolean;
  builtin: boolean;
  locations?: Locations;
}

/** Every agent of a workspace, nearest first. A bad file costs a notice, and never throws. */
export async function loadAgents(options: CatalogOptions): Promise<Catalog> {
  const { builtin, defined = [] } = options;
  const locations = (options.locations ?? new Locations(options)).of("agents");
  const { agents, notices, names } =
    locations.length > 0
      ? await (await import("./precedence.js")).agentsIn(locations, options)
      : { agents: [], notices: [], names: [] };
  const taken = new Set([...names, ...defined.map(({ name }) => nameKey(name))]);
  const builtIn = builtin ? BUILT_IN_AGENTS.filter(({ name }) => !taken.has(name)) : [];
  return {
    agents: [...defined, ...agents, ...builtIn].map((agent) => unlessOverrideIsBroken(agent, notices, locations)),
    notices,
  };
}

/** A broken `worker.toml` may have been meant to narrow `worker`, so the agent below it must not run in its place. */
function unlessOverrideIsBroken(
  agent: AgentDefinition,
  notices: AgentNotice[],
  locations: Location[],
): AgentDefinition {
  const rankOf = (path?: string): number =>
    path === undefined ? locations.length : locations.findIndex((location) => isInside(location.path, path));
  const broken =
    agent.origin !== "code" &&
    notices.find(
      ({ unloaded, path = "" }) =>
        unloaded && nameKey(parse(path).name) === nameKey(agent.name) && rankOf(path) < rankOf(agent.path),
    );
  return broken
    ? { ...agent, unusable: `${broken.path}, which overrides it, does not load. Correct or remove that file.` }
    : agent;
}

const MOST_LINES = 10;
const MOST_PER_FILE = 3;

/** What is said at start: one line for a file, and a bounded number of lines. `retinue agents check` has the rest. */
export function warningsAtStart(notices: readonly AgentNotice[]): AgentNotice[] {
  const byFile = new Map<string | undefined, AgentNotice[]>();
  const faultsFirst = notices.toSorted((a, b) => Number(b.fault ?? false) - Number(a.fault ?? false));
  for (const notice of faultsFirst.filter(({ minor }) => !minor)) {
    const group = byFile.get(notice.path) ?? [];
    group.push(notice);
    byFile.set(notice.path, group);
  }
  const lines = Array.from(byFile.values(), (group): AgentNotice => {
    const messages = group.slice(0, MOST_PER_FILE).map(({ message }) => message);
    if (group.length > MOST_PER_FILE) messages.push(`And ${group.length - MOST_PER_FILE} more.`);
    return { ...group[0], message: messages.join(" ") };
  });
  if (lines.length <= MOST_LINES + 1) return lines;
  const message = `${plural(lines.length - MOST_LINES, "more agent file")} have warnings. See \`retinue agents check\`.`;
  return [...lines.slice(0, MOST_LINES), { message }];
}
