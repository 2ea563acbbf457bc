// From hooks as people write them to `Hook`s. What might have been a guard is never just left out.
import type { HookEvent, HookFunction } from "../api/hooks.js";
import { quoted } from "../base/shell-quote.js";
import { closest, oneLine } from "../base/text.js";
import { isTable, type Table } from "../config/files.js";
import type { HookBlock } from "../config/hook-blocks.js";
import { isAddress } from "../config/schema.js";
import { lineOfKey } from "../config/sources.js";
import { spelling } from "../tools/lenient/names.js";
import { DIALECTS } from "./dialects.js";
import type { Hook, HookAction } from "./hook.js";

const MOST_HOOKS = 500;
const SHORTER_MS: Partial<Record<HookEvent, number>> = { UserPromptSubmit: 30_000, SessionEnd: 1500 };
const ASKS = "Until then, the calls that it guards ask.";

export interface HookProblem {
  event: string;
  path: string;
  line?: number;
  message: string;
}

/** Its message completes "It …". */
class Unusable extends Error {}

const isTrue = (value: unknown): boolean => /^true$/i.test(String(value));
const listOf = (value: unknown): unknown[] => [value ?? []].flat();

/** With its keys in one spelling. */
const fieldsOf = (table: Table): Table =>
  Object.fromEntries(Object.entries(table).map(([key, value]) => [spelling(key), value]));

function matcherOf(written: unknown, { tool, trusted }: HookBlock, ownEvent: string): Hook["matches"] {
  if (listOf(written).some((part) => typeof part !== "string")) throw new Unusable("has a matcher that is not text");
  const matcher = listOf(written).join("|").replaceAll("\u00a0", " ").trim();
  if (/^\**$/.test(matcher)) return () => true;
  const isOnCommand = ownEvent.includes("Shell");
  const listed = !isOnCommand && /^[\w\s,|-]+$/.test(matcher) && matcher.toLowerCase().split(/\s*[,|]\s*/);
  const isListed = (name: string): boolean => listed !== false && listed.includes(name.toLowerCase());
  if (listed && (tool === "claude" || tool === "retinue")) return (names) => names.some(isListed);
  // A stranger's pattern could take years to match.
  if (!trusted && (/\)[*+{]/.test(matcher) || matcher.split(/[*+?{]/).length > (isOnCommand ? 2 : 5)))
    return () => true;
  try {
    const pattern = new RegExp(matcher);
    return (names) => names.some((name) => pattern.test(name) || isListed(name));
  } catch {
    throw new Unusable(`has a matcher that is not a regular expression: ${oneLine(matcher)}`);
  }
}

/** A word that the shell leaves alone, but for the variables that name a hook's folders. */
const wordOf = (text: unknown): string =>
  quoted(String(text)).replace(/\$\{(\w*(?:PROJECT_DIR|PLUGIN_ROOT|PLUGIN_DATA))\}/g, `'"$$$1"'`);

function actionOf(handler: Table): HookAction {
  const { command, args, url, headers, allowedenvvars, outsidesandbox, run, setup } = handler;
  const type = spelling(String(handler.type ?? "command"));
  if (typeof run === "function") return { kind: "function", run: run as HookFunction };
  if (type === "http") {
    if (typeof url !== "string" || !isAddress(url))
      throw new Unusable("has no url that starts with http:// or https://");
    const given = Object.entries(isTable(headers) ? headers : {}).map(([name, value]) => [name, String(value)]);
    return { kind: "http", url, headers: Object.fromEntries(given), variables: listOf(allowedenvvars).map(String) };
  }
  if (type !== "command")
    throw new Unusable(`is of type "${oneLine(String(handler.type))}", and Retinue runs command and http`);
  const words = Array.isArray(command) || args ? [...listOf(command), ...listOf(args)].map(wordOf).join(" ") : command;
  if (!command || typeof words !== "string" || words.trim() === "" || words.includes("\0"))
    throw new Unusable("has no command");
  const lines = [...listOf(setup), words.replaceAll("\r\n", "\n").trim()];
  return { kind: "command", command: lines.join("\n"), outside: isTrue(outsidesandbox) };
}

/** Each handler with its matcher. A handler may stand in a group's place, as Cursor's do. */
function handlersIn(groups: unknown): Table[] {
  const asTable = (entry: unknown): Table =>
    isTable(entry) ? fieldsOf(entry) : { [typeof entry === "function" ? "run" : "command"]: entry };
  return listOf(groups)
    .map(asTable)
    .flatMap<Table>(({ hooks, ...group }) =>
      hooks === undefined ? group : listOf(hooks).map((hook) => ({ ...group, ...asTable(hook) })),
    );
}

/** Never throws. */
export function readBlock(block: HookBlock): { hooks: Hook[]; problems: HookProblem[] } {
  const { events, guards = [], unitMs, timeoutMs, handler: adapted } = DIALECTS[block.tool];
  const hooks: Hook[] = [];
  const problems: HookProblem[] = [];
  const guardEvent = Object.keys(events).find((name) => events[name] === "PreToolUse") as string;
  const trust = block.scope === "user" ? "retinue trust --personal" : "retinue trust";
  const base = { block, timeoutMs, isAsync: false, failsClosed: false };
  const hold = (why: string, line?: number, matches: Hook["matches"] = () => true, ownEvent = guardEvent) =>
    hooks.push({ ...base, event: "PreToolUse", ownEvent, line, matches, action: { kind: "held", why } });

  const entries = isTable(block.hooks) ? Object.entries(block.hooks) : undefined;
  if (!entries || entries.flatMap(([, groups]) => handlersIn(groups)).length > MOST_HOOKS) {
    const line = lineOfKey(block.text ?? "", ["hooks"]);
    const message = `Hooks must be lists under the names of events, ${MOST_HOOKS} hooks at most. Correct this. Until then, every call asks.`;
    hold("cannot be read", line);
    return { hooks, problems: [{ event: "hooks", path: block.path, line, message }] };
  }
  for (const [written, groups] of entries) {
    const line = lineOfKey(block.text ?? "", [written]);
    const report = (message: string) => problems.push({ event: oneLine(written), path: block.path, line, message });
    const spelt = Object.keys(events).filter((name) => spelling(name) === spelling(written));
    const ownEvent = spelt.includes(written) ? written : spelt[0];
    const event = ownEvent && events[ownEvent];
    if (!ownEvent || !event) {
      // Gemini keeps its switches beside its events.
      if (handlersIn(groups).length === 0 || /^(enabled|disabled|notifications|description)$/.test(written)) continue;
      const meant = closest(written, Object.keys(events));
      const mayGuard =
        guards.includes(written) || events[meant ?? ""] === "PreToolUse" || /^(pre|before).?tool/i.test(written);
      report(
        `Retinue has no event ${oneLine(written)}, so these hooks are not run.${meant ? ` Did you mean ${meant}?` : ""}${mayGuard ? " They may be guards, so every call asks." : ""}`,
      );
      if (mayGuard) hold("is not run", line);
      continue;
    }
    for (const handler of handlersIn(groups).map((each) => adapted?.(each, event) ?? each)) {
      const isAsync = isTrue(handler.async) || isTrue(handler.asyncrewake);
      const isGuard = event === "PreToolUse" && !isAsync;
      let matches: Hook["matches"] | undefined;
      try {
        matches = matcherOf(handler.matcher, block, ownEvent);
        const action = actionOf(handler);
        if (!block.trusted && !isGuard) continue;
        hooks.push({
          ...base,
          event,
          ownEvent,
          line,
          matches,
          isAsync,
          condition: typeof handler.if === "string" ? handler.if : undefined,
          action: block.trusted ? action : { kind: "held", why: `is not run until \`${trust}\` accepts it` },
          timeoutMs: Number(handler.timeout) > 0 ? Number(handler.timeout) * unitMs : (SHORTER_MS[event] ?? timeoutMs),
          failsClosed: isTrue(handler.failclosed),
        });
      } catch (error) {
        if (!(error instanceof Unusable)) throw error;
        report(`A ${ownEvent} hook is not run: it ${error.message}. Change or remove it.${isGuard ? ` ${ASKS}` : ""}`);
        if (isGuard) hold(error.message, line, matches, ownEvent);
      }
    }
  }
  return { hooks, problems };
}
