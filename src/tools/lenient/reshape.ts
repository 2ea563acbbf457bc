// Arguments of other tools that differ from Retinue's in more than their name.

import { quoted } from "../../base/shell-quote.js";
import { isTable, type Table } from "../../config/files.js";
import { spelling } from "./names.js";

/** Gives the arguments that stand for a value, or nothing if it cannot be honoured. `rest` are the call's others. */
type Reshape = (value: unknown, rest: Table) => Table | undefined;

const isOn = (value: unknown): boolean => String(value).toLowerCase() === "true";

/** For an argument that may only ask for what happens anyway. */
const only =
  (...values: unknown[]): Reshape =>
  (value) =>
    values.some((allowed) => String(allowed) === String(value).toLowerCase()) ? {} : undefined;

const milliseconds: Reshape = (value) => ({ timeout_seconds: Number(value) / 1000 });

/** Claude Code and OpenCode count in milliseconds, and nobody means to wait less than a second. */
const timeout: Reshape = (value, rest) =>
  Number(value) >= 1000 ? milliseconds(value, rest) : { timeout_seconds: value };

/** How long Claude Code's `block` waits by default. */
const BLOCK_SECONDS = 30;

const wait: Reshape = (value, { block = true }) => (isOn(block) ? { wait_seconds: Number(value) / 1000 } : {});

const BYTES_PER_TOKEN = 4;

const outputTokens: Reshape = (value) => ({ max_output_bytes: Number(value) * BYTES_PER_TOKEN });

function lines(first: unknown, last: unknown): Table | undefined {
  const limit = Number(last) - Math.max(1, Number(first)) + 1;
  if (Number(last) === -1) return {};
  return limit > 0 ? { limit } : undefined;
}

const lastLine: Reshape = (last, rest) => {
  const first = Object.entries(rest).find(([name]) => /^(offset|startline|linestart)$/.test(spelling(name)));
  return lines(first?.[1] ?? 1, last);
};

const range: Reshape = (value) => {
  const limit = Array.isArray(value) && value.length === 2 && lines(value[0], value[1]);
  return limit ? { offset: value[0], ...limit } : undefined;
};

/** Codex's older tool takes a program and its arguments. */
function lineOf(words: string[]): string {
  const isShell =
    words.length === 3 && /(^|\/)(ba|z)?sh$/.test(words[0] as string) && /^-l?c$/.test(words[1] as string);
  return isShell
    ? (words[2] as string)
    : words.map((word) => (/^[\w./:@%+,-]+$/.test(word) ? word : quoted(word))).join(" ");
}

const command: Reshape = (value) => ({
  command: Array.isArray(value) && value.every((word) => typeof word === "string") ? lineOf(value) : value,
});

/** One question is asked as it is. Several become one, with their choices in its text. */
const questions: Reshape = (value) => {
  if (!Array.isArray(value) || !value.every(isTable)) return undefined;
  const asked = value.map(({ question, options = [], multiSelect }) => ({
    question: isOn(multiSelect) ? `${question} (Several answers may apply.)` : question,
    options: [options]
      .flat()
      .map((option) => (isTable(option) ? [option.label, option.description].filter(Boolean).join(": ") : option)),
  }));
  if (asked.length === 1) return asked[0];
  const rows = asked.map(({ question, options }, at) => `${at + 1}. ${question} ${options.join(" / ")}`.trim());
  return { question: rows.join("\n") };
};

const OUTPUT_MODES: Record<string, Table> = {
  content: {},
  files_with_matches: { files_only: true },
  count: { count: true },
};

/** By tool, then by the `spelling` of an argument. */
const RESHAPES: Record<string, Record<string, Reshape>> = {
  read_file: { endline: lastLine, lineend: lastLine, viewrange: range, linerange: range },
  read_many_files: { recursive: only(true), usedefaultexcludes: only(true) },
  list_directory: { depth: only(1), recursive: only(false) },
  glob: { respectgitignore: only(true), casesensitive: only(true) },
  search_file_content: {
    outputmode: (mode) => OUTPUT_MODES[String(mode)],
    casesensitive: (value) => ({ ignore_case: !isOn(value) }),
    // Line numbers are always there, which harms nobody who asked for none.
    "-n": only(true, false),
    noignore: only(false),
  },
  run_shell_command: {
    command,
    cmd: command,
    timeout,
    timeoutms: milliseconds,
    yieldtimems: (value) => ({ background_after_seconds: Number(value) / 1000 }),
    maxoutputtokens: outputTokens,
    sandboxpermissions: (value, rest) =>
      value === "require_escalated" ? { outside_sandbox: true } : only("use_default")(value, rest),
    shell: only("bash", "/bin/bash"),
    tty: only(false),
    login: only(false),
  },
  shell_job: {
    timeout: wait,
    yieldtimems: wait,
    maxoutputtokens: outputTokens,
    block: (value, { timeout }) => (isOn(value) && timeout === undefined ? { wait_seconds: BLOCK_SECONDS } : {}),
  },
  web_fetch: {
    format: only("text", "markdown"),
    // Gemini's tool has the address inside its prompt.
    prompt: (value, { url = /https?:\/\/[^\s"'<>]*[^\s"'<>.,;:!?)]/.exec(String(value))?.[0] }) => ({ url }),
  },
  ask_user: { questions },
  delegate_to_agent: { isolation: (value) => (value === "worktree" ? { worktree: true } : undefined), timeout },
  wait_for_agents: { timeout, timeoutms: milliseconds },
  message_agent: { interrupt: only(false) },
};

/** Nothing for an argument that has no such rule, or a value that cannot be honoured. */
export function reshaped(tool: string, name: string, given: Table): Table | undefined {
  const rules = Object.hasOwn(RESHAPES, tool) ? (RESHAPES[tool] as Record<string, Reshape>) : {};
  return Object.hasOwn(rules, spelling(name)) ? rules[spelling(name)]?.(given[name], given) : undefined;
}
