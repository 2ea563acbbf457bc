import { statSync } from "node:fs";
import { resolve } from "node:path";
import { RetinueError } from "../base/errors.js";
import { isInside, withHome } from "../base/paths.js";
import { addedFolderLayer } from "../policy/home.js";
import type { Layer, Place } from "../policy/rules.js";
import { realPath } from "./place.js";
import type { SettingsSource } from "./sources.js";

/** Every source's `add_dirs` counts. A relative path starts at the workspace's top folder. */
export function addedFolderLayers(sources: SettingsSource[], { root, home }: Place): Layer[] {
  const folders = sources.flatMap(({ name, settings }) =>
    (settings.add_dirs ?? []).map((written) => {
      const path = realPath(resolve(root, withHome(written, home)));
      const refuse = (why: string) => new RetinueError("invalid_config", `${name}: add_dirs names ${path}, ${why}`);
      if (!statSync(path, { throwIfNoEntry: false })?.isDirectory()) {
        throw refuse("which is not a folder. Correct the path, or make the folder.");
      }
      if (isInside(path, home)) throw refuse("which holds all of your own settings. Name a project's folder.");
      return path;
    }),
  );
  const outside = [...new Set(folders)].filter((folder) => !isInside(root, folder));
  return outside.length > 0 ? [addedFolderLayer(outside)] : [];
}
