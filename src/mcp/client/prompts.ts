// A server's prompts, as commands for the person.
import type { Prompt } from "@modelcontextprotocol/client";
import type { CustomCommand } from "../../api/extension.js";
import { RetinueError } from "../../base/errors.js";
import { oneLine } from "../../base/text.js";
import { toolNamesOf } from "./names.js";
import { resultOf } from "./results.js";
import type { SharedServer } from "./shared-server.js";

const WORD = /(?:[^\s"']|"[^"]*"|'[^']*'|["'])+/g;
const unquoted = (word: string): string => word.replace(/^"(.*)"$|^'(.*)'$/s, "$1$2");

/** Words fill the arguments in order, `name=value` sets one by name, and the last takes the rest. */
export function argumentsOf(names: string[], text: string): Record<string, string> {
  const given = new Map<string, string>();
  const words: string[] = [];
  for (const word of text.match(WORD) ?? []) {
    const name = names.find((each) => word.startsWith(`${each}=`));
    if (name === undefined) words.push(unquoted(word));
    else given.set(name, unquoted(word.slice(name.length + 1)));
  }
  const open = names.filter((name) => !given.has(name));
  for (const [at, name] of open.slice(0, words.length).entries())
    given.set(name, words.slice(at, at === open.length - 1 ? undefined : at + 1).join(" "));
  return Object.fromEntries(given);
}

function commandOf(server: SharedServer, name: string, prompt: Prompt, seconds: number): CustomCommand {
  const { arguments: fields = [] } = prompt;
  const argumentHint = oneLine(
    fields.map((field) => (field.required ? `<${field.name}>` : `[${field.name}]`)).join(" "),
  );
  return {
    name,
    description: oneLine(prompt.description ?? prompt.title ?? ""),
    argumentHint,
    async expand(text, signal) {
      const given = argumentsOf(
        fields.map((field) => field.name),
        text,
      );
      const missing = fields.find((field) => field.required && !Object.hasOwn(given, field.name));
      if (missing)
        throw new RetinueError("invalid_input", `${oneLine(missing.name)} is missing. Use: /${name} ${argumentHint}`);
      const { messages } = await server
        .request({
          seconds,
          signal,
          send: (client, options) => client.getPrompt({ name: prompt.name, arguments: given }, options),
        })
        .catch((error) => Promise.reject(new RetinueError("invalid_input", server.describe(error))));
      const content = messages.map((message) => message.content);
      const expanded = server.redact(resultOf({ content }, { attaches: false }).text);
      return fields.length === 0 && text.trim() ? `${expanded}\n\n${text.trim()}` : expanded;
    },
  };
}

export async function commandsOf(server: SharedServer, prefix: string, seconds: number): Promise<CustomCommand[]> {
  const { signal } = new AbortController();
  const { prompts } = await server.request({
    seconds,
    signal,
    send: (client, options) => client.listPrompts(undefined, options),
  });
  const names = toolNamesOf(
    prefix,
    prompts.map(({ name }) => name),
  );
  return prompts.map((prompt) => commandOf(server, names.get(prompt.name) as string, prompt, seconds));
}
