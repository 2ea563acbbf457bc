import { basename, dirname, join } from "node:path";
import { isInside } from "../base/paths.js";
import type { Confinement, Mount } from "./backend.js";
import { existing, MountTable, parentsOf } from "./mounts.js";

/** Where programs keep sockets and each other's temporary files. A command sees none of the machine's own. */
const SHARED_FOLDERS = ["/tmp", "/var/tmp", "/run"];
const EMPTIED = SHARED_FOLDERS.slice(1).filter((folder) => existing(folder)?.path === folder);

/** Where the pipes of the current command are. */
export const STREAMS = "/dev/streams";

/** Where POSIX message queues show. */
export const QUEUES = "/dev/mqueue";

/** What a command can change that goes with the sandbox. */
export const scratchIn = ({ mounts }: Confinement): string[] => [
  ...["/dev/shm", "/dev/pts", "/dev/pts/ptmx", QUEUES],
  ...EMPTIED,
  ...mounts.flatMap(({ access, path }) => (access === "throwaway" ? path : [])),
];

export const isShared = (path: string): boolean => SHARED_FOLDERS.some((folder) => isInside(folder, path));

/** A folder of programs, and what they load from beside it. */
export function withLibraries(programs: string): string[] {
  const parent = dirname(programs);
  if (basename(programs) !== "bin" || SHARED_FOLDERS.includes(parent)) return [programs];
  return [programs, ...["lib", "lib64", "libexec", "pyvenv.cfg"].map((name) => join(parent, name))];
}

/** The arguments that build a command's view of the file system. `needed` stays readable even in a shared folder. */
export function layout({ mounts, temp }: Confinement, sockets: string[], needed: string[]): string[] {
  // A path may have gone since it was planned, and bubblewrap would create it; or become a link, which it would follow.
  const table = new MountTable(mounts.filter(({ access, path }) => access === "link" || existing(path)?.path === path));
  const isOutOfSight = (path: string) => isShared(path) && !table.at(path);
  for (const path of needed) {
    const real = existing(path)?.path;
    if (real && isOutOfSight(real) && !SHARED_FOLDERS.includes(real)) table.set({ access: "read", path: real });
  }
  for (const socket of sockets) {
    const found = isOutOfSight(socket) ? undefined : existing(socket);
    if (found?.stats.isSocket() && !isOutOfSight(found.path) && table.accessTo(found.path) !== "hidden") {
      table.set({ access: "hidden", path: found.path, folder: false });
    }
  }
  // `temp` outlasts the command, so what leads to a mount in it must be beyond a command's power to swap for a link.
  for (const { path } of table.list()) {
    const top = /^\/tmp\/[^/]+(?=\/)/.exec(path)?.[0];
    if (top && !table.at(top)) table.set({ access: "hidden", path: top, folder: true });
  }

  const all = table
    .list()
    .filter((mount) => mount.access !== "read" || isShared(mount.path) || table.above(mount.path));
  // A stray write to a hidden folder must not seem to work.
  const passages = all.filter((mount) => mount.access === "hidden" && mount.folder);
  return [
    ...["--ro-bind", "/", "/"],
    ...pins(table).flatMap((path) => ["--tmpfs", path]),
    ...["--dev", "/dev", "--tmpfs", "/dev/shm", "--proc", "/proc", "--bind", temp, "/tmp"],
    // Root needs no capability to change the kernel's settings, and bubblewrap leaves them open.
    ...(process.getuid?.() === 0 ? ["--ro-bind", "/proc/sys", "/proc/sys"] : []),
    ...EMPTIED.flatMap((folder) => ["--tmpfs", folder]),
    ...all.flatMap(argumentsOf),
    ...passages.flatMap(({ path }) => ["--remount-ro", path]),
  ];
}

function argumentsOf(mount: Mount): string[] {
  switch (mount.access) {
    case "write":
      return ["--bind", mount.path, mount.path];
    case "read":
      return ["--ro-bind", mount.path, mount.path];
    case "link":
      return ["--symlink", mount.to, mount.path];
    case "redirected":
      return ["--bind", mount.to, mount.path];
    case "throwaway":
      return ["--tmpfs", mount.path];
    case "staged":
      return ["--bind", mount.by, mount.path];
    case "replaced":
      return ["--ro-bind", mount.by, mount.path];
    case "hidden":
      return mount.folder ? ["--perms", "0555", "--tmpfs", mount.path] : ["--ro-bind", "/dev/null", mount.path];
  }
}

/**
 * The writable folders that lead to a mount, deepest first. Renaming one would carry the mount away and free its name.
 * Linux refuses to rename a folder that is a mount point anywhere in the namespace, even under a later mount, so
 * covered mounts hold them in place without adding a boundary that would break `git mv` and hard links.
 */
function pins(table: MountTable): string[] {
  const pinned = new Set<string>();
  for (const { path } of table.list()) {
    const holder = table.above(path);
    if (holder?.access !== "write") continue;
    for (const parent of parentsOf(path)) {
      if (parent === holder.path) break;
      pinned.add(parent);
    }
  }
  return [...pinned].sort().reverse();
}
