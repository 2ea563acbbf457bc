// Calls that a model wrote in its own notation, which a server with no parser for it passes on as text.
import type { ToolCall } from "../protocol/messages.js";
import { endsInCodeBlock } from "./inline-reasoning.js";
import { asText, parseJson } from "./json.js";
import type { ToolSpec } from "./session.js";

type Call = Omit<ToolCall, "id">;
/** A value that is written between tags is text, whatever it stands for. */
type Pairs = [name: string, value: string][];

const WRAPPER = String.raw`(?:\w+:|｜DSML｜)?(?:tool_calls?|function_calls)`;
/** Kimi's and DeepSeek's special tokens around calls. */
const token = (side: string): string => `<[|｜]tool[_▁]calls?[_▁](?:section_)?${side}[|｜]>`;
/** In gpt-oss's Harmony format, the tool's name stands before or after the channel. */
const HARMONY = String.raw`(?:<\|start\|>assistant(?: |<\|channel\|>\w+ )|<\|channel\|>\w+ )to=functions\.`;
/** At the start of a line, or of a sentence that follows another. */
const OPENING = new RegExp(
  String.raw`(?<=^[ \t]{0,3}|[.:!。：] ?)(?:<${WRAPPER}>|${token("begin")}|<function=|<(?:｜DSML｜)?invoke name=|\[TOOL_CALLS\]|${HARMONY})`,
  "gm",
);
const END_TOKEN = `(?:\`\`\`\\s*)?${token("end")}|<\\|call\\|>`;
const CLOSING = new RegExp(`</(?:${WRAPPER}|function|invoke)>|${END_TOKEN}`, "g");
const WRAPPERS = new RegExp(String.raw`^(?:\s*(?:</?${WRAPPER}>|${token("begin")}|${END_TOKEN}))*\s*`);

/** What may stand before a call's JSON, with the tool's name: Mistral's, Kimi's, DeepSeek's two and Harmony's. */
const JSON_PREFIXES = [
  /^(?:\[TOOL_CALLS\]\s*(?:([\w.-]+)(?:\[ARGS\])?)?)?(?=[{[])/,
  /^(?:functions\.)?([\w.-]+)(?::\w+)?\s*<\|tool_call_argument_begin\|>\s*(?=\{)/,
  /^([\w.-]+)<｜tool▁sep｜>\s*(?=\{)/,
  /^function<｜tool▁sep｜>([\w.-]+)\s*```json\s*(?=\{)/,
  new RegExp(String.raw`^${HARMONY}([\w.-]+)[^{]{0,60}<\|message\|>\s*(?=\{)`),
];

/** Each notation: what opens a call and gives its name, what closes it, and what marks an argument. */
const NOTATIONS = [
  { opening: /^<function=([\w.:-]+)>?/, closing: "</function>", pair: /<parameter=([\w.-]+)>(.*?)<\/parameter>/gsy },
  {
    opening: /^<invoke name="([\w.:-]+)">/,
    closing: "</invoke>",
    pair: /<parameter name="([\w.-]+)"[^>]*>(.*?)<\/parameter>/gsy,
  },
  {
    opening: /^<｜DSML｜invoke name="([\w.:-]+)">/,
    closing: "</｜DSML｜invoke>",
    pair: /<｜DSML｜parameter name="([\w.-]+)"[^>]*>(.*?)<\/｜DSML｜parameter>/gsy,
  },
  {
    opening: /^([\w.:-]+)\s*(?=<arg_key>|<\/tool_call>)/,
    closing: "</tool_call>",
    pair: /<arg_key>([\w.-]+)<\/arg_key>\s*<arg_value>(.*?)<\/arg_value>/gsy,
  },
];

/** How long the JSON object or list at the start of `text` is, and whether a text that ends first does so in a string. */
export function measureJson(text: string): { length?: number; endsInString?: boolean } {
  let depth = 0;
  let endsInString = false;
  for (let at = 0; at < text.length; at++) {
    const character = text[at];
    if (character === '"') endsInString = !endsInString;
    else if (endsInString) at += character === "\\" ? 1 : 0;
    else if (character === "{" || character === "[") depth++;
    else if ((character === "}" || character === "]") && --depth === 0) return { length: at + 1 };
  }
  return { endsInString };
}

function argumentsFrom(pairs: Pairs, tool: ToolSpec | undefined): string {
  const { properties = {} } = (tool?.parameters ?? {}) as { properties?: Record<string, { type?: unknown }> };
  const entries = pairs.map(([name, written]) => {
    const value = written.replace(/^\n|\n$/g, "");
    const isText = !Object.hasOwn(properties, name) || [properties[name]?.type].flat().includes("string");
    return [name, isText ? value : (parseJson(value.replace(/^(True|False)$/, (word) => word.toLowerCase())) ?? value)];
  });
  return JSON.stringify(Object.fromEntries(entries));
}

function callsInJson(value: unknown): Call[] {
  const calls = [value].flat().map((item) => {
    const { function: inner, ...outer } = (item ?? {}) as Record<string, unknown>;
    const { name, arguments: args, parameters } = (inner ?? outer) as Record<string, unknown>;
    return { name: typeof name === "string" ? name : "", arguments: asText(args ?? parameters) };
  });
  return calls.every(({ name }) => name) ? calls : [];
}

/** Reads the calls at the start of `text`. One that cannot be read keeps its text, so that the model hears what is wrong. */
function readCalls(text: string, tools: readonly ToolSpec[]): { calls: Call[]; length: number } | undefined {
  const [prefix = "", named] = JSON_PREFIXES.map((form) => form.exec(text)).find(Boolean) ?? [];
  if (/[{[]/.test(text[prefix.length] ?? "")) {
    const json = text.slice(
      prefix.length,
      prefix.length + (measureJson(text.slice(prefix.length)).length ?? text.length),
    );
    const read = named ? [] : callsInJson(parseJson(json));
    const name = named ?? /"name"\s*:\s*"([\w.:-]+)"/.exec(json)?.[1];
    if (read.length === 0 && !name) return undefined;
    return {
      calls: read.length > 0 ? read : [{ name: name ?? "", arguments: json }],
      length: prefix.length + json.length,
    };
  }
  for (const { opening, closing, pair } of NOTATIONS) {
    const [head, name] = opening.exec(text) ?? [];
    if (!head || !name) continue;
    const pairs: Pairs = [];
    let at = head.length;
    for (;;) {
      at += /^\s*/.exec(text.slice(at))?.[0].length ?? 0;
      pair.lastIndex = at;
      const [whole, key = "", value = ""] = pair.exec(text) ?? [];
      if (!whole) break;
      pairs.push([key, value]);
      at += whole.length;
    }
    const end = text.indexOf(closing, at);
    const length = end < 0 ? text.length : end + closing.length;
    const tool = tools.find((offered) => offered.name === name);
    const json = end === at ? argumentsFrom(pairs, tool) : text.slice(head.length, end < 0 ? undefined : end).trim();
    return { calls: [{ name, arguments: json }], length };
  }
  return undefined;
}

/** A reply that is nothing but the JSON of calls to tools on offer. */
function bareCalls(text: string, tools: readonly ToolSpec[]): Call[] {
  const json = text.trim().replace(/^(?:<\|python_tag\|>|```(?:json|tool_call)?\s*\n)|\n```$/g, "");
  const calls = /^[{[]/.test(json) ? callsInJson(parseJson(json)) : [];
  return calls.every((call) => call.arguments && tools.some(({ name }) => name === call.name)) ? calls : [];
}

/**
 * Finds calls that open or end a reply. Those in a code block, or with prose on both sides, are only quoted.
 * What is left is the reply's text.
 */
export function callsInText(text: string, tools: readonly ToolSpec[]): { text: string; calls: Call[] } | undefined {
  const bare = bareCalls(text, tools);
  if (bare.length > 0) return { text: "", calls: bare };
  const start = text.search(OPENING);
  const before = text.slice(0, Math.max(0, start)).trim();
  if (start < 0 || endsInCodeBlock(before)) return undefined;
  const calls: Call[] = [];
  let rest = text.slice(start);
  while (rest.search(OPENING) === 0 || (calls.length > 0 && rest.search(CLOSING) === 0)) {
    rest = rest.replace(WRAPPERS, "");
    const read = readCalls(rest, tools);
    if (!read) break;
    calls.push(...read.calls);
    rest = rest.slice(read.length).trimStart();
  }
  return calls.length > 0 && !(before && rest) ? { text: before || rest, calls } : undefined;
}
