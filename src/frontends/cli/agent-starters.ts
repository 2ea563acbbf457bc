// The files that `retinue agents new` writes.

export interface Starter {
  name: string;
  description: string;
  readOnly: boolean;
}

const PROMPT = `Say here how the agent works: its steps, what it must not do, and what its report holds.
Cite a file and line for each finding, and say what you could not confirm.`;

/** A JSON string is also one in YAML and in TOML. */
const quote = (text: string): string => JSON.stringify(text);

export const STARTERS = {
  claude: {
    extension: "md",
    text: ({ name, description, readOnly }: Starter) => `---
name: ${quote(name)}
description: ${quote(description)}
tools: Read, Grep, Glob, LS, Bash${readOnly ? "\npermissionMode: plan" : ", Write, Edit"}
# model: provider/model
---
${PROMPT}
`,
  },
  codex: {
    extension: "toml",
    text: ({ name, description, readOnly }: Starter) => `name = ${quote(name)}
description = ${quote(description)}
sandbox_mode = "${readOnly ? "read-only" : "workspace-write"}"
# model = "provider/model"
developer_instructions = """
${PROMPT}
"""
`,
  },
  codely: {
    extension: "toml",
    text: ({ name, description, readOnly }: Starter) => `description = ${quote(description)}

[agent]
name = ${quote(name)}
system_prompt = """
${PROMPT}
"""

[agent.tools]
allowed_tools = ["read_file", "search_file_content", "glob", "list_directory"${readOnly ? "" : ', "write_file", "edit_file", "run_shell_command"'}]

[validation]
input_schema = { task = "string" }
`,
  },
};
