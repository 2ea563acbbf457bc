// Agents as text for a terminal. Everything from a file goes through `inert` or `oneLine`.

import type { AgentDefinition } from "../../agents/definition.js";
import type { Project } from "../../api/types.js";
import { isInside, shownPath } from "../../base/paths.js";
import { inert, oneLine } from "../../base/text.js";
import type { Place } from "../../policy/rules.js";
import { pad, widthOf } from "../terminal/lines.js";

const NAME_COLUMNS = 32;

function pathText({ cwd, home }: Place, path: string): string {
  const shown = !isInside(cwd, path) && isInside(home, path) ? `~/${shownPath(home, path)}` : shownPath(cwd, path);
  return oneLine(shown, 400);
}

function marksOf(agent: AgentDefinition): string[] {
  return [
    agent.mode === "primary" && "primary",
    agent.sandbox === "read-only" && "read-only",
    agent.unusable ? "cannot be started" : agent.tools?.length === 0 && "no tools",
    agent.hidden && "hidden",
  ].filter((mark) => typeof mark === "string");
}

/** The agents under the folders that they come from, one line each. */
export function agentListText({ agents, place }: Project, columns = 100): string {
  if (agents.length === 0) return "There are no agents. Create one with `retinue agents new NAME`.";
  const widest = agents.reduce((most, { name }) => Math.max(most, widthOf(name)), 0);
  const nameColumns = Math.min(widest, NAME_COLUMNS);
  const groups = new Map<string, string[]>();
  for (const agent of agents) {
    const heading = agent.path
      ? `${pathText(place, agent.path).replace(/(?<=\/)[^/]*$/, "")} (${agent.origin})`
      : { "built-in": "Built in", code: "Defined in code" }[agent.origin as "built-in" | "code"];
    const marks = marksOf(agent);
    const start = `  ${pad(oneLine(agent.name), nameColumns)}  ${marks.length > 0 ? `[${marks.join(", ")}] ` : ""}`;
    const width = Math.max(20, columns - widthOf(start));
    let description = oneLine(agent.description, width);
    // Chinese and Japanese characters take two columns.
    while (widthOf(description) > width) description = oneLine(description, description.length - 1);
    const lines = groups.get(heading) ?? [];
    lines.push((start + description).trimEnd());
    groups.set(heading, lines);
  }
  return Array.from(groups, ([heading, lines]) => [heading, ...lines].join("\n")).join("\n\n");
}

const MODES = { all: "leads, or is delegated to", primary: "only leads", subagent: "is only delegated to" };

function skillsOf({ skills }: AgentDefinition): string[] {
  const switches = (skills?.config ?? []).map(
    ({ name, path, enabled }) => `${name ?? path} (${enabled ? "on" : "off"})`,
  );
  return [...(skills?.preload ?? []), ...switches];
}

function serversOf({ mcp }: AgentDefinition): string[] {
  return [
    ...(mcp?.only ? [`only ${mcp.only.join(", ") || "its own"}`] : []),
    ...(mcp?.without ?? []).map((name) => `not ${name}`),
    ...Object.entries(mcp?.own ?? {}).map(([name, { command, url }]) => `${name}, its own: ${command ?? url}`),
  ];
}

/** What would apply to one agent, and why. */
export function agentInfoText(project: Project, name: string): string {
  const { place } = project;
  const { definition: agent, tools, sandbox, model, maxTurns, timeoutSeconds, reasons } = project.rights(name);
  const settings = Object.entries({ effort: agent.effort, temperature: agent.temperature, top_p: agent.topP })
    .filter(([, value]) => value !== undefined)
    .map(([key, value]) => `, ${key} ${value}`);
  const rules = agent.layers.flatMap((layer) => [
    ...layer.rules.map(({ action, key, pattern }) => `${action.padEnd(5)} ${key} ${pattern}`),
    ...(layer.lastMatchWins && layer.rules.length > 1 ? ["(of these, the last match wins)"] : []),
  ]);
  const rows: Record<string, string | false | undefined | (string | undefined)[]> = {
    From: agent.path ? `${pathText(place, agent.path)} (${agent.origin}, read as ${agent.dialect})` : agent.origin,
    Role: [MODES[agent.mode], agent.hidden && "hidden", agent.background && "runs in the background"]
      .filter(Boolean)
      .join("; "),
    Unusable: agent.unusable,
    Model: (model ?? "none is set") + settings.join(""),
    ...(agent.check && { Check: agent.check }),
    Sandbox: sandbox + (agent.worktree ? ", in a worktree of its own" : ""),
    Tools: tools.join(", ") || "none",
    Rules: rules,
    Limits: `${maxTurns} turns, ${timeoutSeconds} s`,
    Inputs: Object.entries(agent.inputs ?? {}).map(
      ([input, { type, optional }]) => `${input} (${optional ? "optional " : ""}${type})`,
    ),
    Example: [agent.example?.description, JSON.stringify(agent.example?.inputs)],
    MCP: serversOf(agent),
    Skills: skillsOf(agent).join(", "),
    Why: reasons,
    Notices: project.notices
      .filter(({ path }) => path !== undefined && path === agent.path)
      .map(({ line, message }) => (line ? `line ${line}: ${message}` : message)),
  };
  const table = Object.entries(rows).flatMap(([label, values]) =>
    [values]
      .flat()
      .filter(Boolean)
      .map((value, index) => pad(index === 0 ? label : "", 10) + oneLine(String(value), 4000)),
  );
  return [oneLine(agent.name), oneLine(agent.description, 1000), "", ...table, "", inert(agent.prompt)]
    .join("\n")
    .trim();
}
