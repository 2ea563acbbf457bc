import { basename, join } from "node:path";
import { DEPENDENCY_FOLDERS, type Folder } from "../files/folder.js";
import { existing } from "./mounts.js";

const CONFIG = /^vite(st)?\.(.+\.)?(config|workspace|projects)\.(.+\.)?[cm]?[jt]s$/;

/** Each costs a mount for every command. Those nearest the root come first. */
const MOST_FOLDERS = 200;

/** Vite, and so Vitest, cannot load a config file without writing a copy of it into the nearest `node_modules`. */
export function viteFolders(top: Folder): string[] {
  const found = new Set<string>();
  const queue = [{ folder: top, packages: undefined as string | undefined }];
  for (const { folder, packages: outer } of queue) {
    const { files, links, folders } = folder.list();
    const hasOwn = links.includes("node_modules") || folders.some(({ name }) => name === "node_modules");
    const packages = hasOwn ? `${folder.prefix}node_modules` : outer;
    if (packages && files.some((name) => name.startsWith("vite") && CONFIG.test(name))) found.add(packages);
    for (const child of folders) {
      if (child.name !== ".git" && !DEPENDENCY_FOLDERS.has(child.name)) queue.push({ folder: child, packages });
    }
  }
  return [...found].slice(0, MOST_FOLDERS).flatMap((packages) => {
    const real = existing(packages)?.path;
    // A link may lead anywhere.
    return real && basename(real) === "node_modules" ? join(real, ".vite-temp") : [];
  });
}
