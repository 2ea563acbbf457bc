import type { Extension } from "../api/extension.js";
import type { Run, SupervisorOptions } from "../api/types.js";
import type { ServerPool } from "./client/pool.js";

export function mcpExtension({ env = process.env, userConfig: userFiles = false }: SupervisorOptions): Extension {
  let pool: Promise<ServerPool> | undefined;
  const closed = new WeakSet<Run>();
  const load = (): Promise<ServerPool> => {
    pool ??= import("./client/pool.js").then(({ ServerPool }) => new ServerPool({ env, userFiles }));
    return pool;
  };
  return {
    async extendRole(role) {
      const { run, definition } = role;
      if (!definition.mcp && Object.keys(run.project.config.mcp_servers).length === 0) return undefined;
      const grants = (await import("./client/grants.js")).grantsOf(role);
      if (grants.length === 0) return undefined;
      const loaded = await load();
      return closed.has(run) ? undefined : loaded.extendRole(role, grants);
    },
    async commands(run) {
      if (Object.keys(run.project.config.mcp_servers).length === 0) return [];
      const loaded = await load();
      return closed.has(run) ? [] : loaded.commands(run);
    },
    status: async (_, run) => (run && (await pool)?.status(run)) ?? [],
    async closed(run) {
      closed.add(run);
      await (await pool)?.release(run);
    },
  };
}
