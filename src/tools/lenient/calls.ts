import type { ToolCall } from "../../protocol/messages.js";
import { toolMeantBy } from "./names.js";

type Call = Pick<ToolCall, "name" | "arguments">;

const PATCH = "apply_patch";
const SHELL = "run_shell_command";
const BEGIN = "*** Begin Patch";

/** Codex's models also send a patch as a command, which its shell tool recognises. */
function patchInCommand(json: string): Call | undefined {
  let given: Record<string, unknown>;
  try {
    given = JSON.parse(json);
  } catch {
    return undefined;
  }
  const { cmd, command = cmd, ...rest } = given ?? {};
  const words = [command].flat().map(String);
  const heredoc = /^\s*apply_?patch\s*<<\s*(["']?)(\w+)\1\n([\s\S]*)\n\2\s*$/.exec(words.at(-1) ?? "")?.[3];
  const input = words.length === 2 && /^apply_?patch$/.test(words[0] as string) ? words[1] : heredoc;
  return input === undefined ? undefined : { name: PATCH, arguments: JSON.stringify({ ...rest, input }) };
}

/** A model's call, under the name of the tool that it means. `tools` keep their names, whatever those mean elsewhere. */
export function callMeant(call: Call, tools: readonly string[]): Call {
  const name = tools.includes(call.name) ? call.name : (toolMeantBy(call.name, tools) ?? call.name);
  const json = call.arguments;
  if ((name !== SHELL && name !== PATCH) || !json.includes(BEGIN)) return { name, arguments: json };
  if (name === SHELL) return patchInCommand(json) ?? { name, arguments: json };
  // The patch may come bare, or as a JSON string.
  if (/^\s*\{/.test(json)) return { name, arguments: json };
  return { name, arguments: `{"input":${/^\s*"/.test(json) ? json : JSON.stringify(json)}}` };
}
