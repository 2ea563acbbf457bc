// What other tools call Retinue's tools and their arguments.

export interface ForeignTool {
  /** Claude Code's name for it, which Codex's hooks use too. */
  claude?: string;
  /** Further names that models call it by. */
  others?: string;
  /** By Retinue's name for an argument, the other names for it. Claude Code's, where it differs, has a `*`. */
  args?: Record<string, string>;
  /** Arguments that only say what a call is for. They do their work by standing in the conversation. */
  labels?: string;
}

const FILE = "*file_path absolute_path filename file target_file";
const FOLDER = "dir_path directory dir folder";

export const FOREIGN_TOOLS: Record<string, ForeignTool> = {
  read_file: {
    claude: "Read",
    others: "view view_file open_file cat",
    args: { path: FILE, offset: "start_line line_start", limit: "max_lines line_count num_lines" },
  },
  read_many_files: { others: "read_files read_multiple_files", args: { paths: "include files file_paths" } },
  list_directory: { claude: "LS", others: "list list_dir list_files read_folder", args: { path: FOLDER } },
  glob: { claude: "Glob", others: "find_files file_search", args: { pattern: "glob glob_pattern", path: FOLDER } },
  search_file_content: {
    claude: "Grep",
    others: "grep_search grep_files search search_files ripgrep rg",
    args: {
      pattern: "query regex",
      path: `${FOLDER} file_path`,
      include: "*glob include_pattern file_pattern",
      ignore_case: "*-i case_insensitive",
      context: "-C context_lines",
      before: "*-B",
      after: "*-A",
      files_only: "names_only files_with_matches -l",
      limit: "*head_limit total_max_matches max_results",
      literal: "fixed_strings -F",
    },
  },
  write_file: {
    claude: "Write",
    others: "create_file write_to_file",
    args: { path: FILE, content: "contents file_text text" },
  },
  edit_file: {
    claude: "Edit",
    others: "MultiEdit replace str_replace search_replace",
    args: {
      path: FILE,
      old_string: "old_str old_text",
      new_string: "new_str new_text",
      replace_all: "allow_multiple",
    },
    labels: "instruction",
  },
  apply_patch: {
    others: "patch",
    args: { input: "patch patch_text command diff", workdir: "cwd" },
    labels: "justification",
  },
  delete_file: { claude: "Write", args: { path: FILE } },
  move_file: { claude: "Write", args: { path: "*file_path destination to", from: "source" } },
  run_shell_command: {
    claude: "Bash",
    others: "shell shell_command exec_command local_shell run_command execute_command run_terminal_cmd",
    args: {
      command: "cmd",
      workdir: "cwd dir_path directory working_directory",
      background: "*run_in_background is_background",
      outside_sandbox: "dangerously_disable_sandbox with_escalated_permissions",
    },
    labels: "justification",
  },
  shell_job: {
    claude: "TaskOutput",
    others: "BashOutput write_stdin",
    args: { id: "*task_id bash_id shell_id session_id job_id", input: "chars" },
  },
  web_fetch: { claude: "WebFetch", others: "fetch fetch_url", labels: "prompt" },
  web_search: { claude: "WebSearch", others: "google_web_search", args: { query: "q search_term" } },
  analyze_multimedia: { others: "view_image read_image", args: { path: FILE } },
  todo_write: {
    claude: "TodoWrite",
    others: "write_todos update_plan",
    args: { todos: "plan", content: "step description" },
    labels: "active_form id priority",
  },
  ask_user: { claude: "AskUserQuestion", others: "question request_user_input", labels: "header id" },
  sequential_thinking: {
    others: "think",
    labels: "thought_number total_thoughts next_thought_needed",
  },
  load_skill: { claude: "Skill", others: "activate_skill", args: { name: "*skill skill_name" } },
  delegate_to_agent: {
    claude: "Agent",
    others: "Task spawn_agent invoke_agent",
    args: {
      agent_name: "*subagent_type agent_type agent",
      task: "*prompt message",
      background: "*run_in_background",
      fork: "fork_context",
    },
  },
  message_agent: {
    claude: "SendMessage",
    others: "send_input",
    args: { id: "*to target agent_id" },
    labels: "summary",
  },
  wait_for_agents: { others: "wait wait_agent", args: { ids: "targets agent_ids" } },
  stop_agent: { others: "close_agent", args: { id: "target agent_id" } },
  submit_report: { others: "complete_task", args: { conclusion: "summary result" } },
};

/** Labels that any tool takes. */
const LABELS = "description explanation";

/** Names that differ only in case and word separators are one name. A flag such as `-B` is only itself. */
export const spelling = (name: string): string =>
  name.startsWith("-") ? name : name.toLowerCase().replace(/[\s_-]/g, "");

const words = (list = ""): string[] => list.split(" ").filter(Boolean);

/** The one of `tools` that a model means by a name that none of them has. */
export function toolMeantBy(name: string, tools: readonly string[]): string | undefined {
  const wanted = spelling(name.replace(/^(functions|default_api|tools)[.:]/, ""));
  const isMeant = (other = "") => spelling(other) === wanted;
  if (wanted === "") return undefined;
  return (
    tools.find(isMeant) ??
    Object.entries(FOREIGN_TOOLS).find(([tool, { claude, others }]) =>
      [tool, claude, ...words(others)].some(isMeant),
    )?.[0]
  );
}

/** Retinue's name for an argument, among those that the tool takes at that place. */
export function argumentMeantBy(tool: string, name: string, taken: readonly string[]): string | undefined {
  const isMeant = (other: string) => spelling(other.replace("*", "")) === spelling(name);
  return taken.find(isMeant) ?? taken.find((own) => words(FOREIGN_TOOLS[tool]?.args?.[own]).some(isMeant));
}

export const isLabel = (tool: string, name: string): boolean =>
  Object.hasOwn(FOREIGN_TOOLS, tool) &&
  [...words(LABELS), ...words(FOREIGN_TOOLS[tool]?.labels)].some((label) => spelling(label) === spelling(name));

/** A call in Claude Code's words. `argumentsFor` takes such arguments back. */
export function asClaudeCall(tool: string, args: object): { name: string; input: Record<string, unknown> } {
  const { claude = tool, args: names = {} } = FOREIGN_TOOLS[tool] ?? {};
  const theirs = (own: string) => /\*(\S+)/.exec(names[own] ?? "")?.[1] ?? own;
  return { name: claude, input: Object.fromEntries(Object.entries(args).map(([own, value]) => [theirs(own), value])) };
}
