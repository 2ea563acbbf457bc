import type { IncomingHttpHeaders } from "node:http";
import { roleOf } from "../protocol/identity.js";

export type Api = "chat" | "responses" | "anthropic";

export interface ScriptedResult {
  name: string;
  /** The JSON text of the call. */
  arguments: string;
  text: string;
}

/** A request of any of the APIs, as a script sees it. */
export interface ScriptedRequest {
  api: Api;
  /** `lead`, a subagent's name, or `*` if the system prompt introduces neither. */
  role: string;
  system: string;
  /** How many assistant messages the request holds. */
  turn: number;
  /** The first user message. */
  task: string;
  userTexts: string[];
  /** The names of the tools that the model may call. */
  tools: string[];
  /** Every tool result so far. */
  results: ScriptedResult[];
  // biome-ignore lint/suspicious/noExplicitAny: tests reach freely into what was sent
  body: any;
  headers: IncomingHttpHeaders;
  bytes: number;
}

type Content = string | { text?: string }[] | null | undefined;

interface Call {
  name: string;
  arguments: string;
}

/** A Chat Completions message or a Responses input item. */
interface Item extends Call {
  type?: string;
  role?: string;
  content?: Content;
  output?: Content;
  call_id?: string;
  tool_call_id?: string;
  tool_calls?: { id?: string; function: Call }[];
}

const textOf = (content: Content): string =>
  Array.isArray(content) ? content.flatMap((part) => part.text ?? []).join("\n") : (content ?? "");

const isFromModel = (item?: Item): boolean =>
  item?.role === "assistant" || item?.type === "function_call" || item?.type === "reasoning";

/** Throws where a real server would answer 400. */
export function readRequest(api: "chat" | "responses", raw: Buffer, headers: IncomingHttpHeaders): ScriptedRequest {
  const body = JSON.parse(raw.toString());
  const input = api === "chat" ? body.messages : body.input;
  const items: Item[] = typeof input === "string" ? [{ role: "user", content: input }] : input;
  if (!Array.isArray(items)) throw new Error("The request holds no messages.");

  let system: string = body.instructions ?? "";
  let turn = 0;
  const userTexts: string[] = [];
  const results: ScriptedResult[] = [];
  const open = new Map<string | undefined, Call>();
  const ask = (id: string | undefined, call: Call): void => {
    if (!id || open.has(id)) throw new Error(`Tool calls need distinct, non-empty ids, but one has "${id ?? ""}".`);
    open.set(id, call);
  };
  const requireAnswers = (): void => {
    if (open.size > 0) throw new Error(`These tool calls have no result: ${[...open.keys()].join(", ")}.`);
  };

  for (const [index, item] of items.entries()) {
    if (item.role === "tool" || item.type === "function_call_output") {
      const id = item.tool_call_id ?? item.call_id;
      const call = open.get(id);
      if (!call) throw new Error(`The tool result for "${id}" answers no open tool call.`);
      open.delete(id);
      results.push({ name: call.name, arguments: call.arguments, text: textOf(item.content ?? item.output) });
      continue;
    }
    // Responses spreads one turn over several items.
    const sameTurn = api === "responses" && isFromModel(item) && isFromModel(items[index - 1]);
    if (!sameTurn) requireAnswers();
    if (!sameTurn && isFromModel(item)) turn++;
    if (item.type === "function_call") ask(item.call_id, item);
    for (const call of item.tool_calls ?? []) ask(call.id, call.function);
    if (item.role === "user") userTexts.push(textOf(item.content));
    if (item.role === "system" || item.role === "developer") system ||= textOf(item.content);
  }
  requireAnswers();

  const offered: { name: string; function?: Call }[] = body.tool_choice === "none" ? [] : (body.tools ?? []);
  const tools = offered.map((tool) => (tool.function ?? tool).name);
  const role = roleOf(system) ?? "*";
  return {
    api,
    role,
    system,
    turn,
    task: userTexts[0] ?? "",
    userTexts,
    tools,
    results,
    body,
    headers,
    bytes: raw.length,
  };
}
