import type { EventOf } from "../../index.js";

export type Calls = EventOf<"reply">["message"]["calls"];

export type Arguments = Record<string, string | undefined>;

/** The text arguments of one of a reply's calls. */
export function argumentsOf(key: string, calls: Calls): Arguments {
  try {
    const given = JSON.parse(calls.find(({ id }) => key.endsWith(`:${id}`))?.arguments ?? "{}");
    return Object.fromEntries(Object.entries<string>(given).filter(([, value]) => typeof value === "string"));
  } catch {
    // The broker mends some arguments that are not valid JSON.
    return {};
  }
}

/** The subject of a search is its folder, but a person wants to know what it looks for. */
export function aimOf({ call, tool, subject }: EventOf<"tool_started">, calls: Calls): string {
  if (tool !== "glob" && tool !== "search_file_content") return subject;
  const { pattern, path } = argumentsOf(call, calls);
  return pattern ? `${pattern}${path ? ` in ${path}` : ""}` : subject;
}
