/** The value of one file's `hooks` key, as written. Config finds it and settles trust; `src/hooks` gives it its meaning. */
export interface HookBlock {
  /** The tool whose format it is in. Retinue's own config is in Claude Code's. */
  tool: "retinue" | "claude" | "codex" | "gemini" | "cursor" | "copilot";
  /** Its file, or a phrase for settings that a program gives. */
  path: string;
  /** The file's text, in which `lineOfKey` finds a key's line. */
  text?: string;
  scope: "user" | "project";
  /** Lists by the name of their event. Nothing in it has been checked. */
  hooks: unknown;
  plugin?: { name: string; root: string; data: string };
  /** Whether it may run. If not, a call that one of its guards matches asks. */
  trusted: boolean;
}
