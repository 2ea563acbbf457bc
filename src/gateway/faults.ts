// What went wrong with a request, from whatever a server or the network said.
import type { IncomingHttpHeaders } from "node:http";
import { messageOf, systemCodeOf } from "../base/errors.js";
import type { ModelFailure } from "../protocol/messages.js";
import { asText, parseJson } from "./json.js";

/** Its message continues a sentence that starts with the server's name. */
export class Fault extends Error {
  status?: number;
  /** The server's own words, with the parameter that it blames. */
  refusal?: string;
  retryAfterMs?: number;
  contextWindow?: number;
  remedy?: string;

  constructor(
    readonly kind: ModelFailure["kind"],
    message: string,
    details?: Partial<Fault>,
  ) {
    super(message);
    Object.assign(this, details);
  }
}

/** A longer wait is a quota in all but name. */
const LONGEST_WAIT_MS = 10 * 60_000;

const QUOTA =
  /insufficient[_ ](quota|balance|credits|funds)|billing_hard_limit|credit balance|usage.limits?.reached|reached your.{0,30}usage limit|exceeded_current_quota|PerDay|per-day/i;
/** Gemini says this of its limits per minute too, and then names a wait. */
const QUOTA_UNLESS_BRIEF = /exceeded your current quota|quota (is |has been )?(exhausted|used up)/i;
/** DashScope words its limit of tokens a minute as a quota. */
const BRIEF_QUOTA = /#token-limit|Throttling\.(Allocation|Rate)Quota|allocated quota exceeded/i;
/** The server could not read what its own model wrote. Another try gives another reply. */
const BAD_GENERATION = /tool_use_failed|output_parse_failed|"failed_generation"/;
const OVERFLOW =
  /range of input length|prompt (too long|exceeds max)|maximum allowed input length|context[_ ](length|window|size|limit)(?!`)|(prompt|input) is too long|maximum prompt length|input token count.*exceeds|reduce the length of the messages|exceeded model token limit|maximum model length|prompt token count.*exceeds/i;
const WINDOW =
  /(?:maximum (?:context|prompt|model) length (?:is|of)|context (?:size|length|window) (?:\(|of (?:only )?|is )|tokens allowed \(?|tokens > |model token limit:|"n_ctx":|limit of|input length (?:should be \[1,|of)) ?(\d[\d,]{2,})\b(?! bytes)|(\d+) maximum context length/i;
const UNIT_MS = { ms: 1, s: 1000, m: 60_000, h: 3_600_000 };

const REMEDIES: Record<number, string> = {
  404: "Check the model's name, and the provider's base_url and api.",
  405: "Check the provider's base_url and api.",
  407: "Check the credentials in the proxy variable.",
};

/** Finds the error in a body of any provider's shape, and gives it OpenAI's. */
function errorIn(body: unknown): Record<string, unknown> {
  const first = Array.isArray(body) ? body[0] : body;
  const error = first?.error && typeof first.error === "object" ? first.error : first;
  if (typeof error !== "object" || error === null) return { message: String(error) };
  const message = error.message ?? error.error ?? error.detail ?? error;
  // OpenRouter keeps the upstream provider's words apart.
  const parts = [message, error.metadata?.raw].filter(Boolean);
  return {
    ...error,
    message: parts.map((part) => (typeof part === "string" ? part : JSON.stringify(part))).join(": "),
  };
}

const IMPLIED_STATUSES: [RegExp, number][] = [
  [/rate.?limit/, 429],
  [/overloaded/, 529],
  [/invalid|policy|content_filter/, 400],
];

/** An error that arrived under a 200, as the fault of the status that it stands for. */
export function errorInStream(body: unknown): Fault {
  const error = errorIn(body);
  const code = Number(error.code ?? error.status);
  const label = `${error.code} ${error.type}`;
  const implied = IMPLIED_STATUSES.find(([sign]) => sign.test(label))?.[1] ?? 500;
  return statusFault(code >= 400 && code < 600 ? code : implied, error, {});
}

function retryAfterMs(headers: IncomingHttpHeaders, said: string): number | undefined {
  const after = headers["retry-after"] ?? "";
  const spoken = /(?:try again in|retry in|"retryDelay":") ?((?:[\d.]+ ?(?:ms|s|m|h))+)/i.exec(said)?.[1];
  const parts = [...(spoken ?? "").matchAll(/([\d.]+) ?(ms|s|m|h)/g)];
  const waits = [
    Number.parseFloat(asText(headers["retry-after-ms"])),
    /^[\d.]+$/.test(after) ? Number(after) * 1000 : Date.parse(after) - Date.now(),
    parts.reduce((sum, [, count, unit]) => sum + Number(count) * UNIT_MS[unit as keyof typeof UNIT_MS], 0),
  ];
  return waits.find((ms) => ms > 0);
}

function kindOf(status: number, said: string, waitMs: number | undefined): ModelFailure["kind"] {
  if (BAD_GENERATION.test(said)) return "unavailable";
  if (status === 429 && BRIEF_QUOTA.test(said)) return "rate_limit";
  if (status === 402 || QUOTA.test(said)) return "quota";
  if (waitMs === undefined ? QUOTA_UNLESS_BRIEF.test(said) : waitMs > LONGEST_WAIT_MS) return "quota";
  // No wait helps a request that is larger than a whole minute's allowance.
  if (status === 413 || /request too large/i.test(said)) return "context_overflow";
  if (status === 429) return "rate_limit";
  if (status === 401 || status === 403 || /API.key.(not valid|invalid)|(incorrect|valid) API key/i.test(said))
    return "auth";
  if (OVERFLOW.test(said)) return "context_overflow";
  return status === 408 || status === 409 || (status >= 500 && status !== 501) ? "unavailable" : "rejected";
}

function statusFault(status: number, error: Record<string, unknown>, headers: IncomingHttpHeaders): Fault {
  const said = JSON.stringify(error).slice(0, 10_000);
  const message = asText(error.message) || "with no reason";
  const waitMs = status === 429 || status >= 500 ? retryAfterMs(headers, said) : undefined;
  const kind = kindOf(status, said, waitMs);
  const window = kind === "context_overflow" ? WINDOW.exec(said) : null;
  const longWait = waitMs && waitMs > LONGEST_WAIT_MS;
  return new Fault(kind, `answered ${status} ${message}`, {
    status,
    refusal: `${error.param ?? ""} ${message.slice(0, 1000)}`,
    retryAfterMs: waitMs,
    contextWindow: Number((window?.[1] ?? window?.[2])?.replaceAll(",", "")) || undefined,
    remedy: longWait ? `It asks for a wait of ${Math.round(waitMs / 60_000)} minutes.` : REMEDIES[status],
  });
}

/** The fault of a response whose status is not a success. */
export function responseFault(status: number, body: string, headers: IncomingHttpHeaders): Fault {
  const title = /<title>([^<]*)/i.exec(body)?.[1];
  return statusFault(status, errorIn(parseJson(body) || title || body), headers);
}

export const isDropped = (error: unknown): boolean => ["ECONNRESET", "EPIPE"].includes(systemCodeOf(error) ?? "");

export function connectionFault(cause: unknown): Fault {
  const code = systemCodeOf(cause) ?? "";
  const reason = messageOf(cause) || code;
  if (/CERT|SIGNATURE/.test(code)) {
    const remedy = "If it uses a private certificate authority, name its certificate in NODE_EXTRA_CA_CERTS.";
    return new Fault("rejected", `is not trusted: ${reason}`, { remedy });
  }
  if (code === "EPROTO" || code.startsWith("ERR_SSL_WRONG") || code.startsWith("HPE_")) {
    return new Fault("rejected", "speaks another protocol", { remedy: "Check http:// or https:// in its base URL." });
  }
  if (isDropped(cause)) return new Fault("unavailable", "dropped the connection");
  const remedy = "Check that the server is running, and that the base URL and any proxy variable are right.";
  return new Fault("unavailable", `cannot be reached: ${reason}`, { remedy });
}

export function faultOf(error: unknown): Fault {
  if (error instanceof Fault) return error;
  return new Fault("rejected", `could not be asked, or its reply read: ${messageOf(error)}`);
}
