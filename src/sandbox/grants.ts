import type { Scope } from "../policy/scope.js";

/** What a command gets beyond its agent's usual sandbox. */
export interface CommandGrants {
  network: boolean;
  gitWrite: boolean;
  /** The command itself was asked about, which answers a rule that asks about every file. */
  approved?: boolean;
  /** It may read the credentials of the package managers that it runs. */
  credentials?: boolean;
  /** What it may read in the home folder, beyond the usual. */
  paths?: string[];
  /** All that a person was told when they approved it. */
  personAgreedTo?: string;
  /** The line only reads, so it goes without the right to write the workspace. */
  onlyReads?: boolean;
  /** Paths outside the workspace that it gets whatever is hidden around them, such as a hook's own scripts. */
  mounts?: { path: string; access: "read" | "write" }[];
}

/** The limit, if any, that only a sandbox can hold an agent's commands to. */
export function limitOf({ sandbox, offline, reads, owns }: Scope): string | undefined {
  if (sandbox === "read-only") return "is read-only";
  if (offline) return "is offline";
  if (reads) return "may read only some paths";
  return owns && "may write only the paths that it owns";
}

/** Whether the user chose to run without a sandbox, and no limit of this agent's stands against that. */
export const hasFullAccess = (scope: Scope): boolean => scope.sandbox === "danger-full-access" && !limitOf(scope);

export const mayUseNetwork = (scope: Scope): boolean => scope.sandbox !== "read-only" && !scope.offline;

/** What was permitted, less what the agent's limits rule out. */
export const grantsFor = (scope: Scope, permitted: CommandGrants): CommandGrants => ({
  ...permitted,
  credentials: permitted.credentials && mayUseNetwork(scope),
  network: mayUseNetwork(scope) && (permitted.network || scope.sandbox === "danger-full-access"),
  // History holds every file, so an agent that may read only some has no git at all.
  gitWrite: permitted.gitWrite && scope.sandbox !== "read-only" && !scope.reads,
});
