import { constants, statSync } from "node:fs";
import { delimiter, isAbsolute, join } from "node:path";
import { quoted } from "../base/shell-quote.js";
import type { Environment } from "../config/settings.js";
import { type ExitStatus, LEFT_RUNNING, type Running, type ShellLaunch, tell } from "../exec/execute.js";
import type { InputPipe, Pipes } from "../exec/pipes.js";
import { waits } from "../exec/waits.js";
import type { Backend, Confinement, Sandbox } from "./backend.js";
import { isShared, layout, withLibraries } from "./bubblewrap-layout.js";
import { hostSockets, noUnixSockets } from "./host-sockets.js";
import { Launcher } from "./launcher.js";
import { canAccess, existing } from "./mounts.js";
import { signal, treeOf } from "./processes.js";

const ISOLATION = [
  "--unshare-ipc",
  "--unshare-pid",
  "--unshare-uts",
  "--as-pid-1",
  "--new-session",
  "--die-with-parent",
];

// The first process of a command's namespace. When it exits, the kernel kills the rest, so it first asks them to end.
// bubblewrap ties itself to its parent only once it is set up: had Retinue died before that, the first write fails.
// It adopts every orphan there, so it need signal only its own descendants, and can reach nothing else wherever it runs.
// Its arguments are the script, whether to wait for all that it starts, and the grace in milliseconds.
const FIRST_PROCESS = `
  printf '\\0' || exit
  trap 'stopping=1' TERM
  exec 4>&2 2>/dev/null
  stopping=
  (exec bash --norc -c "$1" 2>&4 4>&-)
  set -- $? "$2" "$3"
  any() { children=; read -r children </proc/$$/task/$$/children; [ "$children" ]; }
  any || exit "$1"
  endBelow() {
    children=
    for thread in /proc/$1/task/*; do child=; read -r child <"$thread/children"; children="$children $child"; done
    [ "$1" = $$ ] || kill -TERM "$1"
    for child in $children; do endBelow "$child"; done
  }
  nap() { command -p sleep "$1"; }
  while [ "$2" ] && [ ! "$stopping" ] && any; do nap 0.5; done
  if [ ! "$stopping" ] && any && nap 0.05 && any; then
    printf '\\n%s\\n' ${quoted(LEFT_RUNNING)} >&4
    endBelow $$
  fi
  round=0
  while [ $((round += 25)) -le "$3" ] && any; do nap 0.025; done
  exit "$1"`;

const DASH = "/bin/dash";
const hasDash = canAccess(DASH, constants.X_OK);

/** dash starts in a third of bash's time, but drops variables with odd names, such as exported functions. */
const firstShellFor = (env: Environment): string[] =>
  hasDash && Object.keys(env).every((name) => /^[a-z_]\w*$/i.test(name)) ? [DASH] : ["bash", "--norc", "-p"];

/** The back end for Linux. The program is looked up once, so that no command can put another in its place. */
export function bubblewrap(env: Environment): Backend {
  const program = (env.PATH ?? "/usr/bin")
    .split(delimiter)
    .filter((folder) => isAbsolute(folder) && !folder.includes("/node_modules/"))
    .map((folder) => join(folder, "bwrap"))
    .find((path) => canAccess(path, constants.X_OK));
  const backend = (localhost: "agent" | "command"): Backend => ({
    name: "bubblewrap",
    replacesFiles: true,
    localhost,
    remedy: program
      ? "Let bwrap (0.5 or later) create user namespaces: on Ubuntu 24.04 and later give it an AppArmor profile, and " +
        "start a container with `--security-opt seccomp=unconfined --security-opt systempaths=unconfined " +
        "--security-opt apparmor=unconfined`, on a host that has kernel.apparmor_restrict_unprivileged_userns=0."
      : "Install the `bubblewrap` package, for example with `sudo apt install bubblewrap`.",
    open(pipes) {
      if (!program) throw new Error("bwrap is not on the PATH");
      return new BubblewrapSandbox(program, pipes, localhost === "agent");
    },
  });
  // Where bwrap is setuid, or AppArmor restricts its children, it cannot run inside itself.
  return { ...backend("agent"), fallback: backend("command") };
}

class BubblewrapSandbox implements Sandbox {
  readonly #launchers: { own?: Launcher; machine?: Launcher } = {};

  constructor(
    private readonly program: string,
    private readonly pipes: Pipes,
    private readonly keepsNetwork: boolean,
  ) {}

  warmUp(network: boolean, checkout: string): void {
    this.#launcherFor(network, checkout);
    // The command will meet the same failure.
    this.pipes.stock().catch(() => {});
  }

  async start(confinement: Confinement, launch: ShellLaunch): Promise<Running> {
    let status = "";
    let isStopping = false;
    let timers: NodeJS.Timeout[] = [];
    const reported = (field: string) => new RegExp(`"${field}": *(\\d+)\\D`).exec(status)?.[1];
    const processes = () =>
      reported("child-pid") && !reported("exit-code") ? treeOf(Number(reported("child-pid"))) : [];
    const send = (name: NodeJS.Signals) => processes().map((pid) => signal(pid, name));
    const pipe = await this.pipes.listen((chunk) => {
      status += chunk;
      // It has had no time to start anything that needs tidying.
      if (isStopping) send("SIGKILL");
    });
    let options: InputPipe | undefined;
    let launched: ReturnType<Launcher["launch"]>;
    try {
      options = await this.pipes.input();
      const { line, args } = this.#invocation(confinement, launch, pipe.path, options.path);
      options.send(args);
      launched = this.#launcherFor(confinement.network, confinement.checkout ?? launch.cwd).launch(
        line,
        (complaint) => {
          tell(launch, complaint);
          pipe.reader.destroy();
        },
      );
    } catch (error) {
      options?.finish();
      pipe.finish();
      throw error;
    }
    const ended = new Promise((resolve) => pipe.reader.on("close", resolve)).then((): ExitStatus => {
      const exitCode = reported("exit-code");
      status = "";
      timers.forEach(clearTimeout);
      launched.release();
      options.finish();
      pipe.finish();
      if (isStopping) return { exitCode: null };
      return exitCode ? { exitCode: Number(exitCode) } : { exitCode: null, neverStarted: true };
    });
    return {
      ended,
      processes,
      stop() {
        if (isStopping || pipe.reader.destroyed) return;
        isStopping = true;
        // Until the first process has a child, it may not be ready for SIGTERM.
        if (processes().length < 2) send("SIGKILL");
        send("SIGTERM");
        send("SIGCONT");
        timers = [setTimeout(send, waits.graceMs, "SIGKILL"), setTimeout(launched.kill, waits.graceMs + 1000)];
      },
    };
  }

  async close(): Promise<void> {
    await Promise.all(Object.values(this.#launchers).map((launcher) => launcher.close()));
  }

  /** The agent's network namespace is that of a launcher, so commands share it and none pays for making one. */
  #launcherFor(network: boolean, checkout: string): Launcher {
    const kind = network || !this.keepsNetwork ? "machine" : "own";
    const open = this.#launchers[kind];
    if (open?.isOpen) return open;
    const user = isRootInOthers(checkout) ? [] : ["--unshare-user-try"];
    const wrapper = [this.program, ...user, "--unshare-net", "--dev-bind", "/", "/", "--"];
    this.#launchers[kind] = new Launcher(kind === "own" ? wrapper : [], FIRST_PROCESS);
    return this.#launchers[kind];
  }

  /** The line of bash that starts bubblewrap, and the `args` for the pipe `options`, as they hold the environment. */
  #invocation(confinement: Confinement, launch: ShellLaunch, status: string, options: string) {
    const { script, cwd, env, input, output, errors } = launch;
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
    const args = [
      ...ISOLATION,
      ...privileges(confinement.checkout ?? cwd),
      ...(confinement.network || this.keepsNetwork ? [] : ["--unshare-net"]),
      ...(filter ? ["--seccomp", "5"] : []),
      ...layout(confinement, paths, needed),
      ...["--json-status-fd", "3", "--clearenv"],
      ...variables.flatMap(([name, value]) => (name && value !== undefined ? ["--setenv", name, value] : [])),
    ];
    if ([...args, script].some((word) => word.includes("\0"))) throw new Error("A path or a variable holds a NUL.");
    const line = [
      ...[this.program, "--args", "4", "--chdir", cwd, "--", ...firstShellFor(env), "-c"].map(quoted),
      '"$1"',
      ...["init", script, launch.waitsForAll ? "all" : "", `${waits.graceMs}`].map(quoted),
      opened("3>", status),
      input ? opened("0<", input.path) : "</dev/null",
      opened("1>", output.path),
      errors ? opened("2>", errors.path) : "2>&1",
      opened("4<", options),
      // bash first opens it as 63.
      filter ? `5< <(printf '${filter.toString("hex").replace(/../g, "\\x$&")}') 63<&-` : "",
    ].join(" ");
    return { line, args: `${args.join("\0")}\0` };
  }
}

/** Opening a named pipe waits for its other end, unless that is held for the moment too. */
const opened = (redirection: string, path: string): string => `9<>${quoted(path)} ${redirection}${quoted(path)} 9>&-`;

const isRootInOthers = (checkout: string): boolean => process.getuid?.() === 0 && statSync(checkout).uid !== 0;

/** Root loses its powers. In another user's checkout, as is usual in containers, it keeps the two that let it write. */
const privileges = (checkout: string): string[] =>
  isRootInOthers(checkout)
    ? ["--cap-drop", "ALL", "--cap-add", "CAP_DAC_OVERRIDE", "--cap-add", "CAP_FOWNER"]
    : ["--cap-drop", "ALL", "--unshare-user-try"];
