// The one loop, for the lead and subagents alike, as a pure function: ask the model, make its calls, and again.
import type {
  ActorStatus,
  Addition,
  EffectResult,
  Ending,
  Input,
  Next,
  ReplyOutline,
  Start,
  StepTaken,
} from "../src/protocol/actor.js";
import type { ModelFailure } from "../src/protocol/messages.js";

const WARN_AT_REPEATS = 3;
const STOP_AT_REPEATS = 5;
const REMEMBERED_TURNS = 12;
const MOST_UNUSABLE_REPLIES = 3;
const MOST_OVERFLOWS = 8;

/** Shares of the context window: compaction starts at the first and aims for the second. */
const FULL = 0.8;
const ROOMY = 0.5;
const LEAST_TOKENS_PER_BYTE = 0.25;

const LIMITS = { turn_limit: "turn", timed_out: "time" } as const;

/** All that an actor keeps between steps. It stays small, however long the conversation is. */
export interface ActorState {
  turnsLeft: number;
  compactOnly: boolean;
  /** Set once the request under way is the last: why it is. */
  lastTurn?: keyof typeof LIMITS;
  unusableReplies: number;
  /** The pieces so far of an answer that ran into the output limit. */
  begun: string;
  /** Recent turns by their digests, and how often each has come since anything new last happened. */
  repeats: { digest: string; count: number }[];
  tokensPerByte: number;
  /** In bytes. Lowered when a server refuses a request that should have fitted. */
  ceiling: number;
  /** How often, and with what words, the server has refused this turn's request as too long. */
  overflow?: { count: number; failure: ModelFailure };
}

const end = (ending: Ending): Next => ({ kind: "end", ending });

/** An actor has no state before its start. */
export function step(before: ActorState | undefined, { result, status }: Input): StepTaken<ActorState> {
  // The functions below change this copy, and nothing else.
  const state = result.kind === "start" ? initialState(result) : { ...(before as ActorState) };
  return { state, next: result.kind === "start" ? begin(state, status, result) : after(state, status, result) };
}

const initialState = ({ turnsLeft, begun, compactOnly }: Start): ActorState => ({
  turnsLeft,
  compactOnly,
  begun,
  unusableReplies: 0,
  repeats: [],
  tokensPerByte: LEAST_TOKENS_PER_BYTE,
  ceiling: Number.POSITIVE_INFINITY,
});

function begin(state: ActorState, status: ActorStatus, { unfinished }: Start): Next {
  if (state.compactOnly) return summarise(state, status, [], 0);
  if (!unfinished) return newTurn(state, status);
  if (state.turnsLeft <= 0) return end({ outcome: "turn_limit", text: unfinished.text });
  return follow(state, status, unfinished);
}

function after(state: ActorState, status: ActorStatus, result: EffectResult): Next {
  switch (result.kind) {
    case "replied":
      if (state.lastTurn) return end({ outcome: state.lastTurn, text: result.reply.text });
      state.tokensPerByte = Math.min(1, Math.max(LEAST_TOKENS_PER_BYTE, result.inputTokens / result.requestBytes));
      state.turnsLeft--;
      return follow(state, status, result.reply);
    case "failed": {
      const { failure } = result;
      const count = state.overflow?.count ?? 0;
      if (failure.kind !== "context_overflow" || count >= MOST_OVERFLOWS) return giveUp(state, modelError(failure));
      state.overflow = { count: count + 1, failure };
      state.ceiling = status.bytes * 0.9;
      return summarise(state, status, []);
    }
    case "over_budget":
      return giveUp(state, { outcome: "over_budget", text: "", reason: result.reason });
    case "summarised":
      if (state.compactOnly) return end({ outcome: "completed", text: "" });
      return state.overflow && !result.shorter ? giveUp(state, modelError(state.overflow.failure)) : ask(state, []);
    case "called":
      return result.submitted ? { kind: "offer", text: "" } : afterCalls(state, status, result);
    case "offered":
      return result.accepted ? end({ outcome: "completed", text: result.text }) : newTurn(state, status);
  }
}

/** Mail is read here, between turns, and nowhere else. */
function newTurn(state: ActorState, status: ActorStatus, note?: string): Next {
  const add: Addition[] = note ? [{ note }] : [];
  let { bytes } = status;
  for (const mail of status.mailbox) {
    add.push({ mail: mail.id });
    bytes += mail.bytes;
  }
  state.overflow = undefined;
  if (status.timeIsShort || state.turnsLeft <= 1) {
    state.lastTurn = status.timeIsShort ? "timed_out" : "turn_limit";
    const limit = LIMITS[state.lastTurn];
    add.push({ note: `You have reached your ${limit} limit. Say now what you did and found, and what is left.` });
  }
  return bytes > FULL * capacity(state, status) ? summarise(state, status, add) : ask(state, add);
}

function follow(state: ActorState, status: ActorStatus, reply: ReplyOutline): Next {
  const { callIds, finish } = reply;
  const text = state.begun + reply.text;
  const isEmpty = reply.text.trim() === "";
  if (reply.hasCutCall) {
    state.begun = "";
    if (++state.unusableReplies < MOST_UNUSABLE_REPLIES) return { kind: "call", ids: callIds };
    const reason = `The model's call was cut off by its output limit ${MOST_UNUSABLE_REPLIES} times in a row. Raise the model's max_output_tokens, or ask for less at once.`;
    return end({ outcome: "model_error", text, reason });
  }
  if (callIds.length > 0 || (!isEmpty && finish !== "length" && finish !== "content_filter")) {
    state.unusableReplies = 0;
    state.begun = "";
    return callIds.length > 0 ? { kind: "call", ids: callIds } : { kind: "offer", text };
  }
  if (++state.unusableReplies >= MOST_UNUSABLE_REPLIES || finish === "content_filter") {
    const reason = `The model's reply was ${isEmpty ? "empty" : "cut off"} (finish reason: ${finish}).`;
    return end({ outcome: "model_error", text, reason });
  }
  state.begun = text;
  const note = isEmpty ? "Your reply was empty. Go on, or answer." : "Your reply was cut off. Go on from there.";
  return newTurn(state, status, note);
}

function afterCalls(state: ActorState, status: ActorStatus, { digest, tool }: { digest: string; tool: string }): Next {
  const count = countRepeat(state, digest);
  if (count >= STOP_AT_REPEATS) {
    // The name is the model's own text, which must not read as Retinue's.
    const name = JSON.stringify(tool.slice(0, 64));
    const reason = `It called ${name} ${count} times with the same arguments and the same result.`;
    return end({ outcome: "looping", text: "", reason });
  }
  const warning = "Warning: you are in a loop, repeating a call with the same result. Try another way or be stopped.";
  return newTurn(state, status, count === WARN_AT_REPEATS ? warning : undefined);
}

function countRepeat(state: ActorState, digest: string): number {
  const earlier = state.repeats.find((turn) => turn.digest === digest);
  const latest = { digest, count: (earlier?.count ?? 0) + 1 };
  // Once something new has happened, running the same test again is no loop.
  state.repeats = earlier
    ? state.repeats.map((turn) => (turn === earlier ? latest : turn))
    : [...state.repeats.slice(1 - REMEMBERED_TURNS).map((turn) => ({ ...turn, count: 0 })), latest];
  return latest.count;
}

const ask = ({ lastTurn }: ActorState, add: Addition[]): Next => ({ kind: "ask", add, withoutTools: !!lastTurn });

function summarise(state: ActorState, status: ActorStatus, add: Addition[], share = ROOMY): Next {
  const bytes = capacity(state, status);
  return { kind: "summarise", add, budget: { aim: share * bytes, most: FULL * bytes } };
}

/** The bytes of messages that fill the context window. */
const capacity = ({ ceiling, tokensPerByte }: ActorState, { contextWindow, fixedBytes }: ActorStatus): number =>
  Math.min(ceiling, contextWindow / tokensPerByte - fixedBytes);

const modelError = ({ kind, message }: ModelFailure): Ending => ({
  outcome: "model_error",
  text: "",
  reason: message,
  modelFailure: kind,
});

/** A last turn that fails does not change why it was the last. */
const giveUp = ({ lastTurn }: ActorState, ending: Ending): Next =>
  end(lastTurn ? { outcome: lastTurn, text: "" } : ending);
