// Calls whose tool depends on their arguments.
import { isTable, type Table } from "../../config/files.js";
import type { ToolCall } from "../../protocol/messages.js";
import { toolMeantBy } from "./names.js";

type Call = Pick<ToolCall, "name" | "arguments">;

const PATCH = "apply_patch";
const MEDIA = "analyze_multimedia";
const BEGIN = "*** Begin Patch";

const HEREDOC = /^\s*(?:cd\s+([\w./-]+)\s*&&\s*)?apply_?patch\s*<<\s*(["']?)(\w+)\2\n([\s\S]*)\n\3\s*$/;

const STOPS_JOB = /^(KillShell|KillBash|TaskStop)$/;

/** Anthropic's text editor is one tool with a `command`. */
const EDITOR = /^str_replace_(editor|based_edit_tool)$/;
const EDITOR_COMMANDS = new Map([
  ["view", "read_file"],
  ["create", "write_file"],
  ["str_replace", "edit_file"],
]);

/** Empty if they are malformed, which the broker will say. */
function argumentsOf(call: Call): Table {
  try {
    const given: unknown = JSON.parse(call.arguments);
    return isTable(given) ? given : {};
  } catch {
    return {};
  }
}

const callOf = (name: string, args: Table): Call => ({ name, arguments: JSON.stringify(args) });

/** Codex's models also send a patch as a command, which its shell tool recognises. */
function patchInCommand(call: Call): Call {
  const { cmd, command = cmd, ...rest } = argumentsOf(call);
  const words = [command].flat().map(String);
  if (words.length === 2 && /^apply_?patch$/.test(words[0] as string))
    return callOf(PATCH, { ...rest, input: words[1] });
  const [, folder, , , input] = HEREDOC.exec(words.at(-1) ?? "") ?? [];
  if (input === undefined || (folder && rest.workdir)) return call;
  return callOf(PATCH, { ...rest, ...(folder && { workdir: folder }), input });
}

/** The patch may come bare, or as a JSON string. */
function patchAsArgument({ arguments: json }: Call): Call {
  if (/^\s*\{/.test(json)) return { name: PATCH, arguments: json };
  return /^\s*"/.test(json) ? { name: PATCH, arguments: `{"input":${json}}` } : callOf(PATCH, { input: json });
}

function editorCall(call: Call): Call {
  const { command, ...rest } = argumentsOf(call);
  const name = EDITOR_COMMANDS.get(String(command));
  return name ? callOf(name, rest) : call;
}

/** A model's call, under the name of the tool that it means. `tools` keep their names, whatever those mean elsewhere. */
export function callMeant({ name: written, arguments: json }: Call, tools: readonly string[]): Call {
  const isOwn = tools.includes(written);
  const call = { name: isOwn ? written : (toolMeantBy(written, tools) ?? written), arguments: json };
  if (call.name === "run_shell_command" && json.includes(BEGIN)) return patchInCommand(call);
  if (call.name === PATCH && json.includes(BEGIN)) return patchAsArgument(call);
  // Elsewhere the tool that reads files also shows pictures.
  if (call.name === "read_file" && /\.(png|jpe?g|gif|webp)"\s*\}\s*$/i.test(json) && tools.includes(MEDIA))
    return { name: MEDIA, arguments: json };
  if (!isOwn && STOPS_JOB.test(written)) return callOf("shell_job", { ...argumentsOf(call), stop: true });
  return !isOwn && EDITOR.test(written) ? editorCall(call) : call;
}
