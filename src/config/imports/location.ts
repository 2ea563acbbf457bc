export type SourceTool =
  | "retinue"
  | "shared"
  | "codely"
  | "codearts"
  | "codex"
  | "claude"
  | "opencode"
  | "gemini"
  | "qwen"
  | "copilot"
  | "cursor";

export interface Plugin {
  name: string;
  root: string;
  /** A folder for what it keeps. It may not exist yet. */
  data: string;
  /** `project` if it lies in the project, whose config names it. */
  origin: "project" | "user";
  /** Files and folders. */
  agents: string[];
  skills: string[];
  commands: string[];
}

/** A file or folder of a person's set-up that exists. */
export interface Location {
  path: string;
  tool: SourceTool;
  origin: "project" | "user";
  /** The folder of the project that it speaks for. The user's own speak for the root. */
  level: string;
  plugin?: Plugin;
}

/** Fills in the variables by which a plugin's files name its folders. */
export const withPluginFolders = (text: string, plugin: Plugin | undefined): string =>
  plugin
    ? text.replace(/\$\{(?:CLAUDE_)?PLUGIN_(ROOT|DATA)\}/g, (_, which) =>
        which === "ROOT" ? plugin.root : plugin.data,
      )
    : text;
