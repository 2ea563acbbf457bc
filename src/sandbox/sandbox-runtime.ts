import { isInside } from "../base/paths.js";
import { quoted } from "../base/shell-quote.js";
import { type Running, type ShellLaunch, startUnconfined } from "../exec/execute.js";
import type { Backend, Confinement } from "./backend.js";
import { MountTable } from "./mounts.js";

/** The back end for macOS. It also runs on Linux, where its tests do. */
export const sandboxRuntime: Backend = {
  name: "sandbox-runtime",
  replacesFiles: false,
  remedy: "Start Retinue outside any other sandbox. On Windows, use WSL2.",
  localhost: "machine",
  open: () => ({ start, close: async () => {} }),
};

let wrapping = Promise.resolve("");

async function start({ mounts, temp, network, offline }: Confinement, launch: ShellLaunch): Promise<Running> {
  const { SandboxManager, getDefaultWritePaths } = await import("@anthropic-ai/sandbox-runtime");
  const table = new MountTable(mounts);
  const paths = (...kinds: string[]) => mounts.filter(({ access }) => kinds.includes(access)).map(({ path }) => path);
  const writable = [temp, ...paths("write")];
  // Here a refusal to write beats any permission below it, so it is given only where something would allow the write.
  const closed = paths("read", "hidden", "replaced").filter((path) => table.above(path)?.access === "write");
  const filesystem = {
    allowWrite: writable,
    denyWrite: [...closed, ...getDefaultWritePaths().filter((path) => !isInside("/dev", path))],
    denyRead: paths("hidden", "replaced"),
    allowRead: [temp, ...paths("read", "write", "link").filter((path) => table.above(path)?.access === "hidden")],
  };
  const wrap = () => {
    // The manager takes these two only from its one config, so commands are wrapped in turn. macOS has a single
    // localhost, and Go programs need trustd for TLS.
    const shared = { network: { allowLocalBinding: !offline }, enableWeakerNetworkIsolation: network, filesystem };
    SandboxManager.updateConfig(shared as Parameters<typeof SandboxManager.updateConfig>[0]);
    // It is never initialised, so it starts no proxy: an empty list of domains is no network at all.
    return SandboxManager.wrapWithSandbox(`export TMPDIR=${quoted(temp)};${launch.script}`, "bash", {
      filesystem,
      ...(!network && { network: { allowedDomains: [], deniedDomains: [] } }),
    });
  };
  wrapping = wrapping.then(wrap, wrap);
  const script = await wrapping;
  const running = startUnconfined({ ...launch, script });
  return { ...running, ended: running.ended.finally(() => SandboxManager.cleanupAfterCommand()) };
}
