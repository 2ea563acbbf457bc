// Where each tool keeps what. Every reader of a person's set-up finds its files through this table.
import type { Environment } from "../settings.js";
import type { SourceTool } from "./location.js";

/** `rules` are instruction files with front matter. `unsupported` is only named in `retinue status`. */
export type Kind = "settings" | "ignores" | "agents" | "skills" | "commands" | "instructions" | "rules" | "unsupported";

/**
 * A plain path lies in the tool's folder, both in a project and the user's own. `./x` is in a project's folder itself,
 * `~/x` in the home folder, and `/x` is the machine's. A last part such as `*.toml` stands for each such file.
 */
export interface ToolLayout extends Partial<Record<Kind, string[]>> {
  tool: SourceTool;
  folder: string;
  /** The user's own folder, from the home folder, if that is not `folder`. */
  own?(env: Environment): string | undefined;
}

const USUAL = { agents: ["agents"], skills: ["skills"], commands: ["commands"] };
const OPENCODE_CONFIGS = ["opencode.jsonc", "opencode.json", "./opencode.jsonc", "./opencode.json"];

/** Where two tools have an agent, skill or command of one name, the earlier wins. */
export const TOOLS: readonly ToolLayout[] = [
  {
    tool: "retinue",
    folder: ".retinue",
    ...USUAL,
    instructions: ["AGENTS.md", "./AGENTS.md", "./AGENTS.override.md"],
    rules: ["rules"],
  },
  { tool: "shared", folder: ".agents", skills: ["skills"] },
  {
    tool: "codely",
    folder: ".codely-cli",
    ...USUAL,
    settings: ["settings.json"],
    instructions: ["CODELY.md", "./CODELY.md"],
    ignores: ["./.codelyignore"],
    unsupported: ["extensions"],
  },
  {
    tool: "codearts",
    folder: ".codeartsdoer",
    ...USUAL,
    settings: ["codearts_cli.json", "codearts_cli.jsonc"],
    instructions: ["AGENTS.md"],
  },
  {
    tool: "codex",
    folder: ".codex",
    own: (env) => env.CODEX_HOME,
    settings: ["config.toml", "hooks.json", "rules/*.rules"],
    agents: ["config.toml", "agents"],
    skills: ["skills"],
    commands: ["prompts"],
    instructions: ["AGENTS.md", "AGENTS.override.md"],
  },
  {
    tool: "claude",
    folder: ".claude",
    own: (env) => env.CLAUDE_CONFIG_DIR,
    ...USUAL,
    settings: [
      "~/.claude.json",
      ".claude.json",
      "~/.mcp.json",
      "./.mcp.json",
      "settings.json",
      "settings.local.json",
      `${process.platform === "darwin" ? "/Library/Application Support/ClaudeCode" : "/etc/claude-code"}/managed-settings.json`,
    ],
    instructions: ["CLAUDE.md", "./CLAUDE.md", "./CLAUDE.local.md"],
    rules: ["rules"],
    unsupported: ["output-styles"],
  },
  {
    tool: "opencode",
    folder: ".opencode",
    own: (env) => `${env.XDG_CONFIG_HOME || ".config"}/opencode`,
    settings: OPENCODE_CONFIGS.toReversed(),
    agents: ["agents", "agent", "modes", "mode", ...OPENCODE_CONFIGS],
    skills: ["skills", "skill"],
    commands: ["commands", "command"],
    instructions: ["AGENTS.md"],
    unsupported: ["plugins", "plugin", "tools", "tool"],
  },
  {
    tool: "gemini",
    folder: ".gemini",
    ...USUAL,
    settings: ["settings.json", "policies/*.toml"],
    instructions: ["GEMINI.md", "./GEMINI.md"],
    ignores: ["./.geminiignore", "./.aiexclude"],
    unsupported: ["extensions"],
  },
  {
    tool: "qwen",
    folder: ".qwen",
    ...USUAL,
    settings: ["settings.json"],
    instructions: ["QWEN.md", "./QWEN.md"],
    ignores: ["./.qwenignore", "./.agentignore", "./.aiignore"],
    unsupported: ["extensions"],
  },
  {
    tool: "copilot",
    folder: ".github",
    own: (env) => env.COPILOT_HOME || ".copilot",
    settings: [
      "mcp-config.json",
      "mcp.json",
      "./.vscode/mcp.json",
      "hooks/*.json",
      "settings.json",
      "copilot/settings.json",
      "copilot/settings.local.json",
    ],
    agents: ["agents"],
    skills: ["skills"],
    commands: ["prompts"],
    instructions: ["copilot-instructions.md"],
    rules: ["instructions"],
  },
  {
    tool: "cursor",
    folder: ".cursor",
    ...USUAL,
    settings: ["mcp.json", "hooks.json", "cli.json", "cli-config.json"],
    instructions: ["./.cursorrules"],
    rules: ["rules"],
    ignores: ["./.cursorignore"],
  },
];
