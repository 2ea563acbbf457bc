import { isInside } from "../base/paths.js";
import { quoted, startUnconfined } from "../exec/execute.js";
import type { Backend } from "./backend.js";
import { MountTable } from "./mounts.js";

/** The back end for macOS. It also runs on Linux, where its tests do. */
export const sandboxRuntime: Backend = {
  name: "sandbox-runtime",
  replacesFiles: false,
  remedy:
    "Install Retinue with its optional dependencies, and start it outside any other sandbox. On Windows, use WSL2.",

  async start({ mounts, temp, network }, launch) {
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
      allowRead: [temp, ...paths("read", "write").filter((path) => table.above(path)?.access === "hidden")],
    };
    // The manager is never initialised, so it starts no proxy: an empty list of domains is no network at all.
    const script = await SandboxManager.wrapWithSandbox(`export TMPDIR=${quoted(temp)};${launch.script}`, "bash", {
      filesystem,
      ...(!network && { network: { allowedDomains: [], deniedDomains: [] } }),
    });
    const running = startUnconfined({ ...launch, script });
    return { ...running, ended: running.ended.finally(() => SandboxManager.cleanupAfterCommand()) };
  },
};
