// Loads a corpus of real agent files, and compares each agent's name and tools with the corpus's expected.tsv.
// Usage: node scripts/check-corpus.mjs FOLDER [--verbose]
import { cpSync, existsSync, mkdtempSync, readFileSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, dirname, join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { parseArgs } from "node:util";
import { build } from "esbuild";
import { esmOptions } from "./bundle-options.mjs";

const { values, positionals } = parseArgs({ options: { verbose: { type: "boolean" } }, allowPositionals: true });
const [corpus] = positionals;
if (!corpus || !existsSync(join(corpus, "expected.tsv"))) {
  console.error("Give the folder that holds expected.tsv: node scripts/check-corpus.mjs FOLDER");
  process.exit(2);
}

// Written out apart from the loader's own table, so that the two check each other.
const NAMES = {
  read_file: "Read read read_file ReadFile read/readFile codebase search/codebase",
  read_many_files: "Read read read_many_files codebase search/codebase",
  list_directory: "LS ListFiles search codebase search/codebase",
  glob: "Glob glob search findTestFiles codebase search/codebase",
  search_file_content: "Grep grep grep_search search usages search/usages codebase search/codebase",
  write_file: "Write write write_file editFiles edit/editFiles",
  edit_file: "Edit MultiEdit edit edit_file editFiles edit/editFiles",
  run_shell_command: "Bash bash run_shell_command shell execute runCommands terminalCommand execute/runInTerminal",
  web_fetch: "WebFetch web_fetch fetch web web/fetch",
  web_search: "WebSearch web_search web",
  todo_write: "TodoWrite todo todos",
  delegate_to_agent: "Agent agent task runSubagent",
  ask_user: "AskUserQuestion vscode/askQuestions",
  load_skill: "Skill",
  save_memory: "SaveMemory vscode/memory",
};
const TOOLS = Object.keys(NAMES);
const toolsFor = (name) => TOOLS.filter((tool) => NAMES[tool].split(" ").includes(name));

/** Where a user would have the file. */
function placeOf(path) {
  const [format] = path.split("/");
  if (basename(path) === "opencode.json") return "opencode.json";
  if (basename(path) === "config.toml") return ".codex/config.toml";
  return `${format === "copilot" ? ".github" : `.${format}`}/agents/${basename(path)}`;
}

/** What the labels say of one agent's tools. */
function expectedTools(row, name, text) {
  const label = row.tools.includes("={")
    ? (row.tools.split("; ").find((part) => part.startsWith(`${name}=`)) ?? "-").replace(`${name}=`, "")
    : row.tools;
  // The labels leave `allowedTools` out, as Claude Code ignores it. Its authors meant it as a limit, and Retinue obeys.
  const list = label === "-" && /^allowedTools:\n((?: +- .*\n)+)/m.exec(text)?.[1].replace(/ +- (.*)\n/g, "$1,");
  const entries = (list || label)
    .replace(/^[[{]|[\]}]$|["']|\([^)]*\)/g, "")
    .split(",")
    .map((entry) => entry.trim());
  if (label.startsWith("{")) {
    const off = entries.filter((entry) => entry.endsWith(": false")).flatMap((entry) => toolsFor(entry.split(":")[0]));
    return { tools: TOOLS.filter((tool) => !off.includes(tool)), mcp: [] };
  }
  if (/^web_search = "disabled"/m.test(text)) return { tools: TOOLS.filter((tool) => tool !== "web_search"), mcp: [] };
  if (entries.includes("*") || entries.includes("-")) return { tools: TOOLS, mcp: [] };
  const editSet = row.path.startsWith("copilot/") && entries.includes("edit") ? ["write_file"] : [];
  const granted = [...entries.flatMap(toolsFor), ...editSet];
  const mcp = entries.filter((entry) => entry.includes("__")).map((entry) => entry.replace(/^(mcp__)?/, "mcp__"));
  return { tools: TOOLS.filter((tool) => granted.includes(tool)), mcp, isList: !mcp.includes("mcp__*") };
}

async function faultsOf(row, root, { loadAgents, mayUse }) {
  const source = join(corpus, row.path);
  const path = join(root, placeOf(row.path));
  cpSync(source, path);
  const isConfig = basename(path) === "config.toml";
  const beside = isConfig ? join(dirname(source), "agents") : join(dirname(source), "../config.toml");
  if (row.path.startsWith("codex/") && row.kind === "agent" && existsSync(beside)) {
    cpSync(dirname(beside), join(root, ".codex"), { recursive: true });
  }
  const place = { root, cwd: root, home: join(root, "home"), retinueHome: join(root, "home/.retinue") };
  const trust = { accepts: () => false };
  const { agents, notices } = await loadAgents({ place, env: {}, userFiles: false, builtin: false, trust });
  for (const { line, message } of notices.filter((notice) => values.verbose && notice.path === path && !notice.minor)) {
    console.log(`${row.path}:${line}: ${message}`);
  }

  const found = agents.filter((agent) => isConfig || agent.path === path);
  const names = found.map(({ name }) => name).join(",");
  if (names !== (row.kind === "agent" ? row.name : "")) return [`expected the name ${row.name}, got "${names}"`];
  return found.flatMap((agent) => {
    const text = readFileSync(agent.path, "utf8");
    const { tools, mcp, isList } = expectedTools(row, agent.name, text);
    // The labels do not cover `permission`, which can take the searching tools away as well.
    const checked = /^permission: deny/m.test(text) ? TOOLS.slice(5) : TOOLS;
    return [
      ...checked
        .filter((tool) => mayUse(agent, tool) !== tools.includes(tool))
        .map((tool) => `${agent.name} should ${tools.includes(tool) ? "" : "not "}have ${tool}`),
      ...mcp.filter((tool) => !mayUse(agent, tool)).map((tool) => `${agent.name} should have ${tool}`),
      ...(isList && mayUse(agent, "mcp__unlisted__tool") ? [`${agent.name} has tools that it does not list`] : []),
    ];
  });
}

const rows = readFileSync(join(corpus, "expected.tsv"), "utf8")
  .trim()
  .split(/\r?\n/)
  .slice(1)
  .map((line) => line.split("\t"))
  .map(([path, kind, name, tools]) => ({ path, kind, name, tools }));

const scratch = realpathSync(mkdtempSync(join(tmpdir(), "retinue-corpus-")));
try {
  const outfile = join(scratch, "loader.mjs");
  const contents = 'export * from "./catalog.js"; export * from "./definition.js";';
  const resolveDir = fileURLToPath(new URL("../src/agents", import.meta.url));
  await build({ ...esmOptions, stdin: { contents, resolveDir }, outfile });
  const loader = await import(pathToFileURL(outfile));

  const right = [];
  for (const [index, row] of rows.entries()) {
    const faults = await faultsOf(row, join(scratch, String(index)), loader);
    for (const fault of faults) console.error(`${row.path}: ${fault}`);
    if (faults.length === 0) right.push(row);
  }
  const score = (counts) => `${right.filter(counts).length} of ${rows.filter(counts).length}`;
  console.log(`${score(({ kind }) => kind === "agent")} agent files load with the right names and tools.`);
  console.log(`${score(({ kind }) => kind !== "agent")} other files yield no agent.`);
  if (rows.length === 0 || right.length < rows.length) process.exitCode = 1;
} finally {
  rmSync(scratch, { recursive: true, force: true });
}
