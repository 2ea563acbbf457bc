// What other tools call Retinue's tools.

import { meantWord } from "../../base/text.js";
import { Wildcard } from "../../policy/wildcard.js";
import { keyFor } from "../source.js";

const READ = ["read_file", "read_many_files"];
const SEARCH = ["search_file_content", "glob", "list_directory"];
export const WRITING_TOOLS = ["write_file", "edit_file"];
export const SHELL = "run_shell_command";
export const READING_TOOLS = [...READ, ...SEARCH];

/** Tools, and the names that stand for them, as `keyFor` gives them. */
const FOREIGN: [tools: string[], names: string][] = [
  [READ, "read view"],
  [["read_file"], "notebookread viewfile fileread"],
  [["list_directory"], "ls list listfiles listdir readfolder"],
  [["glob"], "findfiles filesearch findtestfiles"],
  [["search_file_content"], "grep grepsearch searchfiles searchtext textsearch ripgrep usages"],
  [SEARCH, "search"],
  [[...READ, ...SEARCH], "codebase"],
  [["write_file"], "write createfile writetofile"],
  [["edit_file"], "edit multiedit replace patch applypatch replaceinfile strreplace fileedit"],
  [WRITING_TOOLS, "editfiles filewrite writefiles"],
  [
    [SHELL],
    "bash shell shelltool powershell execute terminal runcommands runinterminal terminalcommand executecommand",
  ],
  [["web_fetch"], "fetch"],
  [["web_search"], "googlewebsearch"],
  [["web_fetch", "web_search"], "web"],
  [["todo_write"], "todo todos writetodos"],
  [["delegate_to_agent"], "agent task subagent invokeagent runsubagent customagent"],
  [["ask_user"], "question askuserquestion askquestions"],
  [["load_skill"], "skill activateskill"],
  [["analyze_multimedia"], "viewimage"],
  [["save_memory"], "memory"],
  [["mcp__*__read_resource"], "listmcpresourcestool readmcpresourcetool listmcpresources readmcpresource"],
  // Known, and without a counterpart. Each can do less than the nearest of Retinue's tools.
  [
    [],
    "notebookedit bashoutput killshell killbash taskoutput taskstop tasklist taskget taskcreate taskupdate todoread " +
      "sendmessage enterplanmode exitplanmode slashcommand toolsearch lsp codesearch doomloop completetask " +
      "submitreport changes problems testfailure runtests runtasks runnotebooks searchresults terminallastcommand " +
      "terminalselection githubrepo extensions vscodeapi vscode opensimplebrowser new think " +
      "mcpsearch monitor enterworktree exitworktree teamcreate teamdelete croncreate crondelete " +
      "cronlist codebaseinvestigator getinternaldocs activepullrequest openpullrequest copilotcodingagent browser",
  ],
];

const OWN = [
  ...new Set(FOREIGN.flatMap(([tools]) => tools)),
  "shell_job",
  "sequential_thinking",
  "run_script",
  "run_batch",
  "find_agents",
  "wait_for_agents",
  "message_agent",
  "stop_agent",
  "read_report",
  "apply_agent_changes",
];

const TOOLS = new Map<string, string[]>([
  ...FOREIGN.flatMap(([tools, names]) => names.split(" ").map((name): [string, string[]] => [name, tools])),
  ...OWN.map((tool): [string, string[]] => [keyFor(tool), [tool]]),
]);

/** Copilot's sets of built-in tools, as in `search/codebase`. Any other prefix is an MCP server. */
const TOOL_SETS = new Set("read search edit execute web vscode agent new runcommands runtasks runnotebooks".split(" "));

/** Whoever takes away the first means the others too. */
const SAME_POWER: Record<string, string[]> = {
  read_file: ["read_many_files", "analyze_multimedia"],
  delegate_to_agent: ["run_batch"],
};

const MAX_SERVER_NAME = 64;

/** The tools of an MCP server whose name runs into the tool's, as in `github_create_issue`. */
function everySplit(name: string): string[] {
  const splits = Array.from(
    name.slice(0, MAX_SERVER_NAME).matchAll(/_/g),
    ({ index }) => `mcp__${name.slice(0, index)}__${name.slice(index + 1)}`,
  );
  return [...splits, name.endsWith("*") ? `mcp__${name}` : `mcp__${name}__*`];
}

function mcpTools(name: string): string[] | undefined {
  if (/^mcp(_{1,2}\*|\*)?$/.test(name)) return ["mcp__*"];
  if (name.startsWith("mcp__")) return [name.includes("__", 5) || name.endsWith("*") ? name : `${name}__*`];
  if (name.startsWith("mcp_")) return everySplit(name.slice(4));
  if (name.includes("__")) return [`mcp__${name}`];
  return name.includes("/") ? [`mcp__${name.replace("/", "__")}`] : undefined;
}

/** Retinue's tools for a name: none if it has no counterpart, `undefined` if nobody knows it. */
export function toolsNamed(name: string): string[] | undefined {
  const known = TOOLS.get(keyFor(name));
  if (known) return known;
  const [set = "", member] = name.split("/");
  if (member && TOOL_SETS.has(keyFor(set))) return TOOLS.get(keyFor(member === "*" ? set : member)) ?? [];
  return mcpTools(name);
}

/** Everything that a switch or a rule's key may stand for: a known name, a wildcard, or a server's tools. */
export function toolsMatching(name: string): string[] {
  const named = toolsNamed(name);
  if (named) return named;
  const wildcard = new Wildcard(name.toLowerCase());
  const matching = [...TOOLS].filter(([known]) => wildcard.fits(known));
  return [...matching.flatMap(([, tools]) => tools), name, ...everySplit(name)];
}

export const withSamePower = (tools: string[]): string[] =>
  tools.flatMap((tool) => [tool, ...(SAME_POWER[tool] ?? [])]);

/** The known name that an unknown one is a misspelling of. */
export const meantTool = (name: string): string | undefined =>
  toolsNamed(name) || name.includes("*") ? undefined : meantWord(keyFor(name), TOOLS.keys());
