import { basename, dirname, resolve } from "node:path";
import type { Place } from "../../policy/rules.js";
import { foldersUp } from "../place.js";
import type { Environment } from "../settings.js";
import { Listing } from "./listing.js";
import type { Location, Plugin, SourceTool } from "./location.js";
import { type Kind, TOOLS, type ToolLayout } from "./table.js";

export interface LocationOptions {
  place: Place;
  env: Environment;
  /** Whether to look in the user's own folders too. */
  userFiles: boolean;
  /** Whether to look in other tools' folders. */
  imports?: boolean;
  plugins?: readonly Plugin[];
}

const OWN_TOOLS: SourceTool[] = ["retinue", "shared"];

/** What the table names in a project's folder itself. Most folders have none of it, and need no further look. */
const TOP_NAMES = new Set(
  TOOLS.flatMap(({ folder, settings = [], instructions = [], ignores = [] }) => [
    folder,
    ...[...settings, ...instructions, ...ignores].flatMap((entry) =>
      entry.startsWith("./") ? entry.split("/", 2).slice(1) : [],
    ),
  ]),
);

/** The table, applied to one workspace at one moment. */
export class Locations {
  readonly #tools: (ToolLayout & { ownFolder: string; isThere?: boolean })[];

  constructor(
    readonly options: LocationOptions,
    readonly listing = new Listing(),
  ) {
    const { place, env, imports = true } = options;
    this.#tools = TOOLS.filter(({ tool }) => imports || OWN_TOOLS.includes(tool)).map((layout) => ({
      ...layout,
      ownFolder:
        layout.tool === "retinue" ? place.retinueHome : resolve(place.home, layout.own?.(env) || layout.folder),
    }));
  }

  /** The folders from the current one up to the root. */
  get levels(): string[] {
    return foldersUp(this.options.place.cwd, this.options.place.root);
  }

  /** All of a kind, those that win first. */
  of(kind: "agents" | "skills" | "commands"): Location[] {
    const { root } = this.options.place;
    const ofPlugins = (this.options.plugins ?? []).flatMap((plugin) =>
      plugin[kind].map((path): Location => ({ path, tool: "claude", origin: plugin.origin, level: root, plugin })),
    );
    return [...this.levels.flatMap((level) => this.inFolder(level, kind)), ...this.personal(kind), ...ofPlugins];
  }

  inFolder(level: string, kind: Kind): Location[] {
    const { listing } = this;
    const found: Location[] = [];
    if (!listing.hasAny(level, TOP_NAMES)) return found;
    for (const { tool, folder, [kind]: entries = [] } of this.#tools) {
      // In the home folder, a tool's folder is the user's own.
      const hasFolder =
        listing.has(level, folder) && !this.#tools.some(({ ownFolder }) => ownFolder === resolve(level, folder));
      for (const entry of entries) {
        const isBeside = entry.startsWith("./");
        if (!isBeside && (!hasFolder || /^[~/]/.test(entry))) continue;
        for (const path of listing.find(level, isBeside ? entry.slice(2) : `${folder}/${entry}`))
          found.push({ path, tool, origin: "project", level });
      }
    }
    return found;
  }

  personal(kind: Kind): Location[] {
    const { place, userFiles } = this.options;
    if (!userFiles) return [];
    const { listing } = this;
    const found: Location[] = [];
    for (const layout of this.#tools) {
      const { tool, ownFolder } = layout;
      layout.isThere ??=
        dirname(ownFolder) === place.home ? listing.has(place.home, basename(ownFolder)) : listing.exists(ownFolder);
      for (const entry of layout[kind] ?? []) {
        let paths: string[] = [];
        if (entry.startsWith("/")) paths = listing.exists(entry) ? [entry] : [];
        else if (entry.startsWith("~/")) paths = listing.find(place.home, entry.slice(2));
        else if (layout.isThere && !entry.startsWith("./")) paths = listing.find(ownFolder, entry);
        for (const path of paths) found.push({ path, tool, origin: "user", level: place.root });
      }
    }
    return found;
  }

  ownFolderOf(tool: SourceTool): string | undefined {
    return this.#tools.find((layout) => layout.tool === tool)?.ownFolder;
  }

  /** Whether another tool has anything of this kind here. */
  has(kind: Kind): boolean {
    const isImported = ({ tool }: Location): boolean => !OWN_TOOLS.includes(tool);
    return (
      this.levels.some((level) => this.inFolder(level, kind).some(isImported)) || this.personal(kind).some(isImported)
    );
  }
}
