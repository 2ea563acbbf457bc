// What passes between an actor and the supervisor. A thread holds one actor at a time, so no message names it.
import type { ModelFailure } from "./messages.js";
import type { Outcome } from "./report.js";

export const SUBMIT_REPORT = "submit_report";
export const DELEGATE = "delegate_to_agent";

/** Expected endings are plain data, which crosses a thread boundary intact. */
export interface Ending {
  outcome: Outcome;
  text: string;
  reason?: string;
  modelFailure?: ModelFailure["kind"];
  /** Stopped with the whole run, to be carried on by a resume. */
  interrupted?: boolean;
}

/** What enters the conversation: a message from the mailbox, by its id, or a note from the actor to its model. */
export type Addition = { mail: number } | { note: string };

/** The size in bytes that compaction aims for, and the size that it must not exceed. */
export interface SizeBudget {
  aim: number;
  most: number;
}

/** All that an actor can have done for it. There is no way to spawn. */
export type Effect =
  | { kind: "ask"; add: Addition[]; withoutTools: boolean }
  /** Calls of the latest reply, by their ids. */
  | { kind: "call"; ids: string[] }
  | { kind: "summarise"; add: Addition[]; budget: SizeBudget }
  | { kind: "offer"; text: string };

/** As much of a reply as it takes to decide what comes next. */
export interface ReplyOutline {
  text: string;
  callIds: string[];
  finish: string;
  /** The output limit fell in the middle of a call. */
  hasCutCall?: boolean;
}

/** What came of an effect. */
export type EffectResult =
  | { kind: "replied"; reply: ReplyOutline; inputTokens: number; requestBytes: number }
  | { kind: "failed"; failure: ModelFailure }
  | { kind: "over_budget"; reason: string }
  /** `digest` stands for the calls and their results together. `tool` is the first call's. */
  | { kind: "called"; digest: string; tool: string; submitted: boolean }
  | { kind: "summarised"; shorter: boolean }
  /** An answer is turned down while there is mail to deal with first. */
  | { kind: "offered"; accepted: boolean; text: string };

export interface Start {
  kind: "start";
  turnsLeft: number;
  /** The conversation's last reply, if it has not been dealt with yet. */
  unfinished?: ReplyOutline;
  /** The earlier pieces of an answer that ran into the output limit. */
  begun: string;
  /** Only shorten the conversation. */
  compactOnly: boolean;
}

/** How things stand at the moment that an actor takes a step. */
export interface ActorStatus {
  /** Its unread mail. A message stays here until it is in the conversation, so none is lost or read twice. */
  mailbox: { id: number; bytes: number }[];
  timeIsShort: boolean;
  /** The size of the conversation, and that of the system prompt with the tool list. */
  bytes: number;
  fixedBytes: number;
  /** In tokens. */
  contextWindow: number;
}

export interface Input {
  result: Start | EffectResult;
  status: ActorStatus;
}

export type Next = Effect | { kind: "end"; ending: Ending };

/** Only the actor reads its state, and it has none before its start. */
export interface StepToTake<State = unknown> {
  state: State | undefined;
  input: Input;
}

export interface StepTaken<State = unknown> {
  state: State;
  next: Next;
}

/**
 * What a thread can call on its port. The state goes along each time, so an actor that waits can be parked at any
 * moment: the answer is then another actor's step. With no answer, the thread has no more to do.
 */
export interface ActorPort<State = unknown> {
  start(): Promise<StepToTake<State> | undefined>;
  perform(taken: StepTaken<State>): Promise<StepToTake<State> | undefined>;
}

export const PORT_METHODS: readonly (keyof ActorPort)[] = ["start", "perform"];
