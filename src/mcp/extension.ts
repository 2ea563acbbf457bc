import type { Extension } from "../api/extension.js";
import type { Run } from "../api/types.js";
import type { ServerPool } from "./client/pool.js";

export function mcpExtension(): Extension {
  let pool: Promise<ServerPool> | undefined;
  const closed = new WeakSet<Run>();
  return {
    async extendRole(role) {
      const { run, definition } = role;
      if (!definition.mcp && Object.keys(run.project.config.mcp_servers).length === 0) return undefined;
      const grants = (await import("./client/grants.js")).grantsOf(role);
      if (grants.length === 0) return undefined;
      pool ??= import("./client/pool.js").then(({ ServerPool }) => new ServerPool());
      const loaded = await pool;
      return closed.has(run) ? undefined : loaded.extendRole(role, grants);
    },
    async closed(run) {
      closed.add(run);
      await (await pool)?.release(run);
    },
  };
}
