import { join } from "node:path";
import { loadAgents } from "../../src/agents/catalog.js";
import { mayUse } from "../../src/agents/definition.js";
import { policyOf } from "../../src/policy/policy.js";
import { folder } from "../support/files.js";

export const markdown = (front, body = "Do the work.") => `---\n${front}\n---\n${body}\n`;

/** The Markdown file of an agent `name`, with more front matter. */
export const agentFile = (name, front = "") => markdown(`name: ${name}\ndescription: About ${name}.\n${front}`.trim());

export const codexRole = (name, more = "") =>
  `name = "${name}"\ndescription = "About ${name}."\ndeveloper_instructions = "Do the work."\n${more}\n`;

/** Loads a project of `files`. `prepare` can add links first. */
export async function load(files, { home: homeFiles = {}, cwd = ".", trusted = false, prepare, ...options } = {}) {
  const [root, home] = [folder(files), folder(homeFiles)];
  prepare?.(root, home);
  const place = { root, cwd: join(root, cwd), home, retinueHome: join(home, ".retinue") };
  const asked = [];
  const trust = { accepts: (path, fields) => asked.push({ path, fields }) > 0 && trusted };
  const { agents, notices } = await loadAgents({ place, env: {}, userFiles: true, builtin: false, trust, ...options });
  const [agent] = agents;
  return {
    root,
    home,
    agents,
    agent,
    asked,
    notices,
    names: agents.map(({ name }) => name),
    warnings: notices.filter(({ minor }) => !minor),
    said: notices.flatMap(({ minor, message }) => (minor ? [] : message)).join("\n"),
    can: (tool) => mayUse(agent, tool),
    verdict: (key, subject) => policyOf(agent.layers, place).decide(key, subject).action,
  };
}

/** Loads one agent with this front matter from a tool's folder. */
export const loadOne = (front, tool = ".claude", options = {}) =>
  load({ [`${tool}/agents/one.md`]: agentFile("one", front) }, options);
