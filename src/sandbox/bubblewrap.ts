import { constants, readFileSync, statSync } from "node:fs";
import { delimiter, isAbsolute, join } from "node:path";
import { quoted } from "../base/shell-quote.js";
import type { Environment } from "../config/settings.js";
import type { Running, ShellLaunch } from "../exec/execute.js";
import type { Pipes } from "../exec/pipes.js";
import { look } from "../files/disk.js";
import type { Backend, Confinement, Sandbox } from "./backend.js";
import { isShared, layout, QUEUES, STREAMS, scratchIn, withLibraries } from "./bubblewrap-layout.js";
import { hostSockets, noUnixSockets } from "./host-sockets.js";
import { Instance, type Invocation } from "./instance.js";
import { Launcher } from "./launcher.js";
import { canAccess, existing } from "./mounts.js";

const ISOLATION = [
  "--unshare-ipc",
  "--unshare-pid",
  "--unshare-uts",
  "--as-pid-1",
  "--new-session",
  "--die-with-parent",
];

const DASH = "/bin/dash";
const hasDash = canAccess(DASH, constants.X_OK);

/** Commands cannot trace or open a process whose program they may run but not read. This is such a copy of dash. */
const SHIELDED_SHELL = "/dev/init";

/** With these, a shell may load code from a file that a command wrote. */
const LOADS_CODE = /^(LD_|GCONV_PATH$|LOCPATH$)/;

/** One view for the lines that only read, and one for the others. */
const MOST_IDLE = 2;

/** The back end for Linux. The program is looked up once, so that no command can put another in its place. */
export function bubblewrap(env: Environment): Backend {
  const program = (env.PATH ?? "/usr/bin")
    .split(delimiter)
    .filter((folder) => isAbsolute(folder) && !folder.includes("/node_modules/"))
    .map((folder) => join(folder, "bwrap"))
    .find((path) => canAccess(path, constants.X_OK));
  const backend = (localhost: "agent" | "command", shields: boolean, fallback?: Backend): Backend => ({
    name: "bubblewrap",
    replacesFiles: true,
    localhost,
    fallback,
    remedy: program
      ? "Let bwrap (0.5 or later) create user namespaces: on Ubuntu 24.04 and later give it an AppArmor profile, and " +
        "start a container with `--security-opt seccomp=unconfined --security-opt systempaths=unconfined " +
        "--security-opt apparmor=unconfined`, on a host that has kernel.apparmor_restrict_unprivileged_userns=0."
      : "Install the `bubblewrap` package, for example with `sudo apt install bubblewrap`.",
    open(pipes) {
      if (!program) throw new Error("bwrap is not on the PATH");
      return new BubblewrapSandbox(program, pipes, localhost === "agent", shields);
    },
  });
  // A security module may forbid running a copy of a shell. Where bwrap is setuid, or AppArmor restricts its children,
  // it cannot run inside itself.
  return backend("agent", true, backend("agent", false, backend("command", false)));
}

class BubblewrapSandbox implements Sandbox {
  readonly #launchers: { own?: Launcher; machine?: Launcher } = {};
  /** By all that they were built from, the longest idle first. */
  readonly #idle = new Map<string, Instance>();
  readonly #closing = new Set<Promise<void>>();

  constructor(
    private readonly program: string,
    private readonly pipes: Pipes,
    private readonly keepsNetwork: boolean,
    private readonly shields: boolean,
  ) {}

  warmUp(network: boolean, checkout: string): void {
    this.#launcherFor(network, checkout);
    // The command will meet the same failure.
    this.pipes.stock().catch(() => {});
  }

  async start(confinement: Confinement, launch: ShellLaunch): Promise<Running> {
    const { key, ...invocation } = this.#invocation(confinement, launch);
    if (!this.#idle.get(key)?.isAsBuilt) this.#discard(key);
    const launcher = () => this.#launcherFor(confinement.network, confinement.checkout ?? launch.cwd);
    const instance = this.#take(key) ?? (await Instance.start(invocation, launcher, this.pipes));
    try {
      return instance.run(launch, () => {
        this.#discard(key);
        for (const oldest of [...this.#idle.keys()].slice(0, 1 - MOST_IDLE)) this.#discard(oldest);
        this.#idle.set(key, instance);
      });
    } catch (error) {
      await instance.close();
      throw error;
    }
  }

  async close(): Promise<void> {
    for (const key of [...this.#idle.keys()]) this.#discard(key);
    await Promise.all(this.#closing);
    await Promise.all(Object.values(this.#launchers).map((launcher) => launcher.close()));
  }

  #take(key: string): Instance | undefined {
    const instance = this.#idle.get(key);
    this.#idle.delete(key);
    return instance;
  }

  #discard(key: string): void {
    const closed = this.#take(key)?.close();
    if (closed) this.#closing.add(closed);
    void closed?.then(() => this.#closing.delete(closed));
  }

  /** The agent's network namespace is that of a launcher, so commands share it and none pays for making one. */
  #launcherFor(network: boolean, checkout: string): Launcher {
    const kind = network || !this.keepsNetwork ? "machine" : "own";
    const open = this.#launchers[kind];
    if (open?.isOpen) return open;
    const user = isRootInOthers(checkout) ? [] : ["--unshare-user-try"];
    const wrapper = [this.program, ...user, "--unshare-net", "--dev-bind", "/", "/", "--"];
    this.#launchers[kind] = new Launcher(kind === "own" ? wrapper : []);
    return this.#launchers[kind];
  }

  /** Commands with the same `key` would get the same sandbox. */
  #invocation(confinement: Confinement, launch: ShellLaunch): Invocation & { key: string } {
    const { script, cwd, env, needsNewSandbox } = launch;
    const sockets = hostSockets();
    // Abstract sockets come with the machine's network, and no mount can hide them.
    const filter = confinement.network && sockets.some((name) => name.startsWith("@")) ? noUnixSockets() : undefined;
    // Version managers such as fnm, and NixOS, reach their programs through links in /run.
    const programs = (env.PATH ?? "").split(delimiter).map((path) => (isShared(path) && existing(path)?.path) || path);
    const needed = [
      ...programs.filter(isShared).flatMap(withLibraries),
      ...(confinement.network ? ["/etc/resolv.conf"] : []),
    ];
    const paths = sockets.filter((name) => name.startsWith("/"));
    // Where the workspace is /tmp itself, it covers the private one.
    const TMPDIR = confinement.mounts.some(({ path }) => path === "/tmp") ? "/dev/shm" : "/tmp";
    const variables = Object.entries({ ...env, TMPDIR, ...(env.PATH && { PATH: programs.join(delimiter) }) });
    const view = layout(confinement, paths, needed);
    const args = [
      ...ISOLATION,
      ...privileges(confinement.checkout ?? cwd),
      ...(confinement.network || this.keepsNetwork ? [] : ["--unshare-net"]),
      ...(filter ? ["--seccomp", "5"] : []),
      ...view,
      ...["--json-status-fd", "3", "--clearenv"],
      ...variables.flatMap(([name, value]) => (name && value !== undefined ? ["--setenv", name, value] : [])),
    ];
    if ([...args, script].some((word) => word.includes("\0"))) throw new Error("A path or a variable holds a NUL.");
    // dash starts in a third of bash's time, but drops variables with odd names, such as exported functions.
    const isDash = hasDash && variables.every(([name]) => /^[a-z_]\w*$/i.test(name));
    const mayStay =
      this.shields &&
      isDash &&
      !needsNewSandbox &&
      !confinement.network &&
      !variables.some(([name]) => LOADS_CODE.test(name));
    const shell = mayStay ? [SHIELDED_SHELL] : isDash ? [DASH] : ["bash", "--norc", "-p"];
    const line = [
      ...[this.program, "--args", "4", "--chdir", cwd, "--", ...shell, "-s"].map(quoted),
      mayStay ? `6<${DASH}` : "",
      // bash first opens it as 63.
      filter ? `5< <(printf '${filter.toString("hex").replace(/../g, "\\x$&")}') 63<&-` : "",
    ].join(" ");
    const shielding = mayStay ? ["--perms", "0111", "--file", "6", SHIELDED_SHELL, "--mqueue", QUEUES] : [];
    return {
      line,
      args: (streams) => [...args, ...shielding, "--ro-bind", streams, STREAMS, "--remount-ro", "/dev"],
      toStay: mayStay ? { cwd, scratch: scratchIn(confinement), sources: () => sourcesOf(view) } : undefined,
      key: [line, ...args].join("\0"),
    };
  }
}

function sourcesOf(view: string[]): string {
  const files = [...new Set(view)].filter(isAbsolute).map((path) => look(path));
  return [
    readFileSync("/proc/self/mountinfo", "latin1"),
    ...files.map((file) => [file?.ino, file?.birthtimeMs]),
  ].join();
}

const isRootInOthers = (checkout: string): boolean => process.getuid?.() === 0 && statSync(checkout).uid !== 0;

/** Root loses its powers. In another user's checkout, as is usual in containers, it keeps the two that let it write. */
const privileges = (checkout: string): string[] =>
  isRootInOthers(checkout)
    ? ["--cap-drop", "ALL", "--cap-add", "CAP_DAC_OVERRIDE", "--cap-add", "CAP_FOWNER"]
    : ["--cap-drop", "ALL", "--unshare-user-try"];
