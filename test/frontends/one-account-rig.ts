import { calls } from "../../src/testing/index.js";

export const write = (path, content = "new\n") => calls("write_file", { path, content });
export const shell = (command) => calls("run_shell_command", { command });
export const role = (name) => [`.claude/agents/${name}.md`, `---\nname: ${name}\ndescription: Works\n---\nWork.`];
