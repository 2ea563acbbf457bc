// The workspace of a stress run: files to read, and copies of the person's agent files.
import { spawnSync } from "node:child_process";
import { copyFileSync, mkdirSync, writeFileSync } from "node:fs";
import { basename, dirname, join, relative } from "node:path";
import { RetinueError } from "../base/errors.js";
import { isInside } from "../base/paths.js";
import type { AgentDefinition, InputField, Project } from "../index.js";
import { hangingCommand } from "./leftovers.js";
import { FILES, fileOf, lastLineOf, type Role } from "./plan.js";

const FILLER = "This line is here only to give the file the size of a real one.\n".repeat(63);
const SAMPLES: Record<InputField["type"], unknown> = {
  string: "notes",
  number: 1,
  boolean: true,
  array: [],
  object: {},
};

export interface OwnAgents {
  root: string;
  definitions: AgentDefinition[];
}

/** The agents with these names or, given `true`, every one that has a file and can be delegated to. */
export function ownAgentsOf(project: Project, names: string[] | true): OwnAgents {
  const canWork = ({ mode, unusable }: AgentDefinition): boolean => mode !== "primary" && !unusable;
  const definitions =
    names === true
      ? project.agents.filter((agent) => agent.path && canWork(agent))
      : names.map((name) => project.rights(name).definition);
  const unfit = definitions.find((agent) => !canWork(agent));
  if (unfit) {
    const why = unfit.unusable ?? "It is a primary agent. Choose another.";
    throw new RetinueError("invalid_usage", `${unfit.name} cannot be delegated to. ${why}`);
  }
  if (definitions.length > 0) return { root: project.place.root, definitions };
  throw new RetinueError("invalid_usage", "No agent file here can be delegated to. See: retinue agents list");
}

/** As files of a project that nobody has trusted, the copies can start no MCP server and widen nothing. */
export function furnish(root: string, own?: OwnAgents): void {
  mkdirSync(join(root, "notes"), { recursive: true });
  for (let index = 0; index < FILES; index++) {
    const file = fileOf(index, 0);
    writeFileSync(join(root, file), `${FILLER}${lastLineOf(file)}\n`);
  }
  for (const { path, origin } of own?.definitions ?? []) {
    if (!own || !path) continue;
    const inProject = origin === "project" && isInside(own.root, path) && relative(own.root, path);
    // An agent of a subfolder's own moves up to the root, where the run starts.
    const copy = join(root, inProject ? inProject.replace(/^.*?(?=\.\w+\/)/, "") : `.retinue/agents/${basename(path)}`);
    mkdirSync(dirname(copy), { recursive: true });
    copyFileSync(path, copy);
  }
  const env = { PATH: process.env.PATH, GIT_CONFIG_GLOBAL: "/dev/null", GIT_CONFIG_SYSTEM: "/dev/null" };
  const git = (...args: string[]): void => {
    const { status, error, stderr } = spawnSync("git", args, { cwd: root, env, encoding: "utf8" });
    if (status === 0) return;
    const cause = error?.message ?? stderr.trim();
    throw new RetinueError("git_failed", `A stress run needs git, which failed (${cause}). See: retinue doctor`);
  };
  git("init", "--quiet");
  git("add", "--all");
  git("-c", "user.name=Retinue", "-c", "user.email=stress@retinue.invalid", "commit", "--quiet", "--message=Start");
}

export function roleOf(project: Project, name: string): Role {
  if (!project.agents.some((agent) => agent.name === name && !agent.unusable)) {
    const problem = `${name} does not load from a copy of its file alone, so it cannot be used here.`;
    throw new RetinueError("invalid_usage", `${problem} Name the others: --own-agents NAME,NAME`);
  }
  const { definition, maxTurns, timeoutSeconds, tools, sandbox } = project.rights(name);
  const required = Object.entries(definition.inputs ?? {}).filter(([, { optional }]) => !optional);
  return {
    name,
    inputs:
      required.length > 0 ? Object.fromEntries(required.map(([key, { type }]) => [key, SAMPLES[type]])) : undefined,
    maxTurns,
    timeoutSeconds,
    runsCommands:
      tools.includes("run_shell_command") &&
      sandbox !== "read-only" &&
      project.explain("bash", hangingCommand(0), name).action !== "deny",
  };
}
