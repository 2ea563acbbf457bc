// What the SDK's errors mean for a person.
import { ProtocolError, ProtocolErrorCode, SdkHttpError, SseError } from "@modelcontextprotocol/client";
import { messageOf } from "../../base/errors.js";

/** Its message completes "The server …". */
export class ServerFault extends Error {
  constructor(
    message: string,
    readonly stderrTail = "",
  ) {
    super(message);
  }
}

export class LoginNeeded extends ServerFault {
  constructor(server: string, why: string) {
    super(`needs a login (${why}). Run \`retinue mcp login ${server}\``);
  }
}

/** How a connection opens: with `initialize`, with the `server/discover` that replaced it, or over HTTP+SSE. */
export type Opening = "initialize" | "discover" | "sse";

/** The server refused one opening in a way that points to another. */
export class WrongOpening extends Error {
  constructor(
    readonly next: Opening,
    cause: unknown,
  ) {
    super(reasonOf(cause));
  }
}

/** The status of a refused HTTP request. */
const statusOf = (error: unknown): number | undefined =>
  error instanceof SdkHttpError ? error.status : error instanceof SseError ? error.code : undefined;

/** A server that has forgotten a session refuses its requests without acting on them. */
export const hasExpired = (error: unknown): boolean =>
  statusOf(error) === 404 || (statusOf(error) === 400 && /session/i.test(messageOf(error)));

const NO_INITIALIZE: number[] = [ProtocolErrorCode.UnsupportedProtocolVersion, ProtocolErrorCode.MethodNotFound];

/** What to try once `initialize` has failed with `error`, if anything. */
export function openingAfter(error: unknown): Opening | undefined {
  // Over HTTP the protocol's error is the body of a 400.
  const code = error instanceof ProtocolError ? error.code : Number(/"code":\s*(-\d+)/.exec(messageOf(error))?.[1]);
  if (NO_INITIALIZE.includes(code)) return "discover";
  return [400, 404, 405].includes(statusOf(error) ?? 0) ? "sse" : undefined;
}

export function reasonOf(error: unknown): string {
  if (
    (error instanceof Error && /ZodError|SyntaxError/.test(error.name)) ||
    /^Invalid result for /.test(messageOf(error))
  )
    return "its reply does not follow the protocol";
  const status = statusOf(error);
  if (status === 401 || status === 403) return `HTTP ${status}; it does not accept the token that it was given`;
  const message = messageOf(error).replace(/^(Error POSTing to endpoint|SSE error): /, "");
  return status ? `HTTP ${status} ${message}`.trim() : message;
}
