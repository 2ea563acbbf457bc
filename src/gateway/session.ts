import type { ModelTarget } from "../config/settings.js";
import type { Message, ModelFailure, Reply } from "../protocol/messages.js";

export interface ToolSpec {
  name: string;
  description: string;
  /** A JSON Schema. */
  parameters: object;
}

/** What is fixed for every request of one agent. The actor has no say in it. */
export interface SessionOptions {
  target: ModelTarget;
  /** Takes over while `target` is down or out of quota. */
  fallback?: ModelTarget;
  effort?: string;
  temperature?: number;
  topP?: number;
}

export interface Prompt {
  system: string;
  /** Its encoding is kept by its identity, so share one array between agents, and never change it. */
  tools: readonly ToolSpec[];
  /**
   * Its encoding is kept by its identity too: the same array may only grow, and a shortened conversation is a new array.
   * What is added while a request is under way is not part of that request.
   */
  messages: readonly Message[];
  /** The model may call no tool. */
  withoutTools?: boolean;
}

export interface Listeners {
  onText?(delta: string): void;
  onReasoning?(delta: string): void;
}

export interface ModelRequest extends Prompt, Listeners {
  signal: AbortSignal;
  /** The request is held back or will be sent again; text and reasoning streamed so far are void. */
  onWait?(reason: string, waitMs: number): void;
  /** Something that the person should know, which stops nothing. */
  onNotice?(message: string): void;
  /** Asked just before each attempt. Once it is false, the request ends as `aborted`. */
  mayStart?(): boolean;
}

/** `model` is the label of the model that answered, if it is not the one that was asked for. */
export type Completion = { reply: Reply; model?: string } | { failure: ModelFailure };

/** One agent's connection to its model. It encodes each message once, however often it is sent. */
export interface ModelSession {
  /** In tokens: the configured figure, else the server's own once it is known, else the catalog's, else 128,000. */
  readonly contextWindow: number;
  /** Asks for the next reply. It changes nothing that it is given, and it never rejects. */
  complete(request: ModelRequest): Promise<Completion>;
}

/** Shares a provider's rate limit beyond one process. */
export interface SharedLimit {
  /** Claims a request. Resolves with 0, or with the milliseconds to wait before asking again. */
  claim(provider: string, requestsPerMinute: number | undefined): Promise<number>;
  /** The provider asked for no requests for this long. */
  pause(provider: string, ms: number): Promise<void>;
}
