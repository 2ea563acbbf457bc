import { type ChildProcess, type SpawnOptions, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import type { Environment } from "../config/settings.js";
import { SYSTEM_PATH } from "./environment.js";

const MARK = "RETINUE_TREE_";
const ROUND_MS = 50;

// Reads rows of "pid state parent group …" and prints the living members of the tree.
const MEMBERS = `
  $2 ~ /^Z/ { next }
  { parent[$1] = $3 }
  $4 == group || index(known, " " $1 " ") || index($0, "${MARK}" id) || index(ENVIRON["marked"], "/" $1 "/") { member[$1] = 1 }
  END {
    do {
      grew = 0
      for (pid in parent) if (!(pid in member) && (parent[pid] in member)) { member[pid] = 1; grew = 1 }
    } while (grew)
    for (pid in member) print pid
  }`;

// The keeper waits for the end of its input, which comes on a stop and equally when this process is killed. A member is
// whatever shares the child's process group, carries its mark in the environment, or descends from another member.
// With a grace, counted in rounds, they get SIGTERM first, and SIGKILL after it. For each signal all are frozen, so that
// none can answer the death of another. It exits with 1 if it found any.
const KEEPER = `
  read -r group id || exit
  read -r _
  grace=$2 found=0
  while :; do
    if [ -d /proc/self ]; then
      export marked="$(grep -lsaF "${MARK}$id" /proc/[0-9]*/environ)"
      rows=$(cat /proc/[0-9]*/stat | sed 's/ (.*) / /')
    else
      rows=$(ps -axEww -o pid= -o state= -o ppid= -o pgid= -o command=)
    fi
    members=$(printf '%s\\n' "$rows" | awk -v group="$group" -v id="$id" -v known=" $known " "$1")
    if [ "$members" ] && [ "$grace" -gt 0 ]; then
      [ $found = 1 ] || { kill -s STOP $members; kill -s TERM $members; kill -s CONT $members; }
      grace=$((grace - 1)) found=1 known=$(echo $members)
      sleep ${ROUND_MS / 1000}
      continue
    fi
    kill -s STOP $members
    killed=
    for pid in $members; do kill -s KILL "$pid" && killed=yes; done
    kill -s KILL -- "-$group"
    [ "$killed" ] || exit $found
  done`;

export interface ProcessTree {
  child: ChildProcess;
  /** Settles, with the child's exit code, once it and all that it started are gone. Rejects if it could not start. */
  ended: Promise<number | null>;
  /** With a grace, and once it has ended: whether the child exited by itself and left processes behind. */
  readonly leftProcesses: boolean;
  /** Kills the whole tree, and resolves when it is gone. */
  stop(): Promise<void>;
}

/** Starts a child whose descendants all end when it exits, when it is stopped, or when this process dies. */
export function startTree(
  command: string,
  args: readonly string[],
  { graceMs = 0, ...options }: Pick<SpawnOptions, "cwd" | "stdio"> & { env: Environment; graceMs?: number },
): ProcessTree {
  const id = randomUUID().replaceAll("-", "");
  const keeper = spawn("/bin/sh", ["-c", KEEPER, "retinue-keeper", MEMBERS, String(Math.ceil(graceMs / ROUND_MS))], {
    cwd: "/",
    env: { PATH: SYSTEM_PATH },
    stdio: ["pipe", "ignore", "ignore"],
    detached: true,
  });
  const swept = new Promise<void>((resolve) => keeper.on("error", () => resolve()).on("exit", () => resolve()));
  keeper.stdin.on("error", () => {});
  let child: ChildProcess;
  try {
    child = spawn(command, args, { ...options, env: { ...options.env, [MARK + id]: "1" }, detached: true });
  } catch (error) {
    keeper.stdin.end();
    throw error;
  }
  if (child.pid) keeper.stdin.write(`${child.pid} ${id}\n`);

  const sweep = async () => {
    keeper.stdin.end();
    await swept;
    child.kill("SIGKILL");
  };
  const ended = new Promise<number | null>((resolve, reject) => child.on("error", reject).on("exit", resolve)).finally(
    sweep,
  );
  const gone = ended.catch(() => {});
  let wasStopped = false;
  return {
    child,
    ended,
    get leftProcesses() {
      return !wasStopped && keeper.exitCode === 1;
    },
    async stop() {
      wasStopped = true;
      await sweep();
      await gone;
    },
  };
}
