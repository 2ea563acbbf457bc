import { spawn } from "node:child_process";
import { accessSync, constants, readFileSync, statSync } from "node:fs";
import { delimiter, isAbsolute, join } from "node:path";
import type { Readable, Writable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import type { Environment } from "../config/settings.js";
import type { ExitStatus, Running, ShellLaunch } from "../exec/execute.js";
import type { Backend, Confinement } from "./backend.js";
import { isShared, layout } from "./bubblewrap-layout.js";
import { hostSockets, noUnixSockets } from "./host-sockets.js";
import { existing } from "./mounts.js";

const ISOLATION = ["--unshare-ipc", "--unshare-pid", "--unshare-uts", "--die-with-parent"];

// bubblewrap ties itself to this process only once it is set up. Had we died before that, this write ends the script.
const IF_STILL_WANTED = "printf '\\0'||exit;";

/** The back end for Linux. The program is looked up once, so that no command can put another in its place. */
export function bubblewrap(env: Environment): Backend {
  const program = (env.PATH ?? "/usr/bin")
    .split(delimiter)
    .filter((folder) => isAbsolute(folder) && !folder.includes("/node_modules/"))
    .map((folder) => join(folder, "bwrap"))
    .find(isProgram);
  return {
    name: "bubblewrap",
    replacesFiles: true,
    remedy: program
      ? "Let bwrap (0.5 or later) create user namespaces: on Ubuntu 24.04 and later give it an AppArmor profile, and " +
        "start a container with `--security-opt seccomp=unconfined --security-opt systempaths=unconfined`."
      : "Install the `bubblewrap` package, for example with `sudo apt install bubblewrap`.",
    start(confinement, launch) {
      if (!program) throw new Error("bwrap is not on the PATH");
      return start(program, confinement, launch);
    },
  };
}

function isProgram(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}

function start(program: string, confinement: Confinement, { script, cwd, env, output }: ShellLaunch): Running {
  const sockets = hostSockets();
  // Abstract sockets come with the machine's network, and no mount can hide them.
  const filter = confinement.network && sockets.some((name) => name.startsWith("@")) ? noUnixSockets() : undefined;
  // Version managers such as fnm, and NixOS, reach their programs through links in /run.
  const programs = (env.PATH ?? "").split(delimiter).map((path) => (isShared(path) && existing(path)?.path) || path);
  const needed = [...programs.filter(isShared), ...(confinement.network ? ["/etc/resolv.conf"] : [])];
  const paths = sockets.filter((name) => name.startsWith("/"));
  // Where the workspace is /tmp itself, it covers the private one.
  const TMPDIR = confinement.mounts.some(({ path }) => path === "/tmp") ? "/dev/shm" : "/tmp";
  const args = [
    ...ISOLATION,
    ...privileges(confinement.checkout ?? cwd),
    ...(confinement.network ? [] : ["--unshare-net"]),
    ...(filter ? ["--seccomp", "4"] : []),
    ...layout(confinement, cwd, paths, needed),
    ...["--json-status-fd", "3", "--chdir", cwd, "--", "bash", "--norc", "-c", IF_STILL_WANTED + script],
  ];
  const child = spawn(program, args, {
    cwd: "/",
    env: { ...env, TMPDIR, ...(env.PATH && { PATH: programs.join(delimiter) }) },
    stdio: ["ignore", output, output, "pipe", ...(filter ? ["pipe" as const] : [])],
    // A session of its own: the command cannot type into the terminal, and Ctrl-C there is for Retinue to handle.
    detached: true,
  });
  if (filter) (child.stdio[4] as Writable).on("error", () => {}).end(filter);

  let status = "";
  let stopping = false;
  let stuck: NodeJS.Timeout | undefined;
  const reported = (field: string) => new RegExp(`"${field}": *(\\d+)\\D`).exec(status)?.[1];
  // When the first process of the namespace dies, the kernel kills the rest.
  const killFirst = () => {
    const first = reported("child-pid");
    if (!first || child.exitCode !== null) return;
    try {
      process.kill(Number(first), "SIGKILL");
    } catch {
      // It has just ended by itself.
    }
  };
  (child.stdio[3] as Readable).on("data", (chunk) => {
    status += chunk;
    if (stopping) killFirst();
  });

  const ending = async (): Promise<ExitStatus> => {
    await new Promise((resolve, reject) => child.on("error", reject).on("close", resolve));
    clearTimeout(stuck);
    const first = reported("child-pid");
    while (first && hasChildren(first)) await sleep(1);
    const exitCode = reported("exit-code");
    if (stopping || child.signalCode) return { exitCode: null };
    return exitCode ? { exitCode: Number(exitCode) } : { exitCode: null, neverStarted: true };
  };
  return {
    ended: ending(),
    stop() {
      stopping = true;
      killFirst();
      stuck ??= setTimeout(() => {
        child.kill("SIGKILL");
        child.stdio[3]?.destroy();
      }, 1000).unref();
    },
  };
}

/** Root loses its powers. In another user's checkout, as is usual in containers, it keeps the two that let it write. */
function privileges(checkout: string): string[] {
  return process.getuid?.() === 0 && statSync(checkout).uid !== 0
    ? ["--cap-drop", "ALL", "--cap-add", "CAP_DAC_OVERRIDE", "--cap-add", "CAP_FOWNER"]
    : ["--cap-drop", "ALL", "--unshare-user-try"];
}

/** bubblewrap exits with the command, a moment before the kernel has ended what the command left running. */
function hasChildren(pid: string): boolean {
  try {
    return readFileSync(`/proc/${pid}/task/${pid}/children`, "latin1") !== "";
  } catch {
    return false;
  }
}
