// What Linux tells of a sandbox's processes. Any of them may end while it is being looked at.
import { readdirSync, readFileSync, readlinkSync } from "node:fs";

export function attempt<T>(read: () => T, otherwise: T): T {
  try {
    return read();
  } catch {
    return otherwise;
  }
}

const text = (path: string): string => attempt(() => readFileSync(path, "latin1"), "");
const names = (path: string): string[] => attempt(() => readdirSync(path), []);

/** A process and all below it, parents first. */
export function treeOf(first: number): number[] {
  const tree = [first];
  for (const pid of tree) {
    for (const thread of names(`/proc/${pid}/task`)) {
      tree.push(...(text(`/proc/${pid}/task/${thread}/children`).match(/\d+/g) ?? []).map(Number));
    }
  }
  return tree;
}

export const signal = (pid: number, name: NodeJS.Signals): boolean => attempt(() => process.kill(pid, name), false);

const LISTENING = /^ *\d+: \w+:(\w+) \w+:\w+ 0A(?: +\S+){5} +(\d+)/gm;

/** The TCP ports on which these processes, which share a network, listen. */
export function listeningPorts(pids: number[]): number[] {
  const table = ["tcp", "tcp6"].map((name) => text(`/proc/${pids[0]}/net/${name}`)).join("");
  const sockets = [...table.matchAll(LISTENING)];
  if (sockets.length === 0) return [];
  const open = new Set(
    pids.flatMap((pid) =>
      names(`/proc/${pid}/fd`).map((fd) => attempt(() => readlinkSync(`/proc/${pid}/fd/${fd}`), "")),
    ),
  );
  const own = sockets.filter(([, , inode]) => open.has(`socket:[${inode}]`));
  return [...new Set(own.map(([, port = ""]) => Number.parseInt(port, 16)))].sort((a, b) => a - b);
}
