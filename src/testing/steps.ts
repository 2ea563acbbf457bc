import type { ScriptedRequest } from "./request.js";

export interface ReplyOptions {
  /** The silence before the reply starts. */
  delayMs?: number;
  /** Streams the reply a word at a time, with this pause after each. */
  tokenDelayMs?: number;
  /** Without it, a token is four bytes. `false` reports no usage. */
  usage?: { input: number; output: number; cached?: number; cacheWrite?: number } | false;
  /** `length` or `content_filter`, for example. */
  finish?: string;
  /** Sent as `reasoning_content`, as a reasoning item, or as a signed thinking block. */
  reasoning?: string;
  /** What the model says before its calls. */
  text?: string;
}

/** After its last chunk a stream ends properly, stays open in silence, or loses its connection. */
export type Ending = "end" | "hang" | "cut";

export interface Answer extends ReplyOptions {
  kind: "answer";
  calls: { name: string; arguments: string }[];
  ending: Ending;
}

export interface RawOptions extends Pick<ReplyOptions, "delayMs" | "tokenDelayMs"> {
  status?: number;
  headers?: Record<string, string>;
  ending?: Ending;
}

export interface RawReply extends RawOptions {
  kind: "raw";
  chunks: Iterable<string | object>;
  /** Called when the reply starts, after its delay. */
  onStart?(): void;
}

export type ScriptedReply = Answer | RawReply;
export type StepFunction = (request: ScriptedRequest) => Step | Promise<Step>;
export type Step = ScriptedReply | StepFunction;

/** Steps by the number of assistant messages in the request, or one step for every request. */
export type Script = readonly Step[] | Step;

/** A tool's name and its arguments. A string is sent as it is, so it can be broken JSON. */
export type ScriptedCall = readonly [name: string, args?: object | string];

export const says = (text: string, options?: ReplyOptions): Answer => ({ ...callsAll(), text, ...options });

export const calls = (name: string, args?: object | string, options?: ReplyOptions): Answer => ({
  ...callsAll([name, args]),
  ...options,
});

/** Several calls in one turn. */
export const callsAll = (...list: ScriptedCall[]): Answer => ({
  kind: "answer",
  calls: list.map(([name, args = {}]) => ({ name, arguments: typeof args === "string" ? args : JSON.stringify(args) })),
  ending: "end",
});

/** Streams `partialText`, then stays silent until the client gives up. */
export const hangs = (partialText = ""): Answer => ({ ...says(partialText), ending: "hang" });

/** Streams `partialText`, then drops the connection. */
export const cuts = (partialText = ""): Answer => ({ ...says(partialText), ending: "cut" });

/** Exactly these chunks: an object as one `data:` event, a string as it is. */
export const raw = (chunks: Iterable<string | object>, options?: RawOptions): RawReply => ({
  kind: "raw",
  chunks,
  ...options,
});

/** An HTTP error. `error` is its message, or its whole `error` object. */
export const fails = (status: number, error: string | object, headers?: Record<string, string>): RawReply =>
  raw([JSON.stringify({ type: "error", error: typeof error === "string" ? { message: error } : error })], {
    status,
    headers: { "content-type": "application/json", ...headers },
  });

/** Each step for one attempt, and the last from then on. Attempts are counted for each role and task. */
export function inTurn(first: Step, ...later: Step[]): StepFunction {
  const steps = [first, ...later];
  const attempts = new Map<string, number>();
  return ({ role, task }) => {
    const key = `${role}\n${task}`;
    const attempt = attempts.get(key) ?? 0;
    attempts.set(key, attempt + 1);
    return steps[Math.min(attempt, later.length)] ?? first;
  };
}

/** Makes an actor that runs `faultyActor()` spin for ever, exhaust its heap, or throw. */
export const misbehaves = (fault: "spin" | "heap" | "throw"): Answer => says(`FAULT:${fault}`);
