import { createParser } from "eventsource-parser";
import type { Draft } from "./adapter.js";
import { errorInStream, Fault } from "./faults.js";
import { parseJson } from "./json.js";
import type { Exchange } from "./transport.js";

/** Far above what a model writes at once. It bounds what a faulty server can make the process hold. */
const MAX_REPLY_CHARACTERS = 2 * 1024 * 1024;
/** Room for a whole reply, escaped, in one event. */
const MAX_EVENT_CHARACTERS = 4 * MAX_REPLY_CHARACTERS;

/** Assembles one reply. */
export interface ReplyReader<Event = never> {
  /** Takes a stream event or a whole body, and returns how many characters it added. Throws the errors it holds. */
  take(event: Event): number;
  /** Whether the server has said why the model stopped. */
  readonly finished: boolean;
  /** Whether nothing more can follow. */
  readonly closed: boolean;
  draft(): Draft;
}

const tooLarge = (): Fault =>
  new Fault("rejected", "sent a reply of more than 2 MB", { remedy: "Set max_output_tokens for the model." });

/** Reads a reply to its end. Comments and empty events do not count against the exchange's silence. */
export async function readReply(exchange: Exchange, reader: ReplyReader): Promise<Draft> {
  let size = 0;
  let done = false;
  /** The body so far, until an event shows that it is a stream. */
  let unframed: string | undefined = "";

  function take(json: string, isError = false): void {
    const event = parseJson(json) as { error?: unknown; object?: string } | undefined;
    if (isError || event?.error || event?.object === "error" || Array.isArray(event))
      throw errorInStream(event ?? json);
    if (!event) throw new Fault("unavailable", "sent an event that is not JSON");
    size += reader.take(event as never);
    if (size > MAX_REPLY_CHARACTERS) throw tooLarge();
    done = reader.closed;
  }

  const parser = createParser({
    maxBufferSize: MAX_EVENT_CHARACTERS,
    onEvent({ event, data }) {
      unframed = undefined;
      if (done) return;
      if (data.startsWith("[DONE]")) done = true;
      else if (event === "error" || /^\s*[{[]/.test(data)) take(data, event === "error");
    },
    onError(error) {
      if (error.type === "max-buffer-size-exceeded") throw tooLarge();
    },
  });

  try {
    await exchange.read((text) => {
      const before = size;
      if (unframed !== undefined) unframed += text;
      parser.feed(text);
      if (unframed && unframed.length > MAX_EVENT_CHARACTERS) throw tooLarge();
      if (size > before) exchange.heard();
      return done;
    });
    if (!done) parser.feed("\n\n");
  } catch (error) {
    // Once the model has stopped, a lost connection loses only the usage.
    if (!(reader.finished && error instanceof Fault && error.kind === "unavailable")) throw error;
  }

  const whole = unframed?.trimStart() ?? "";
  if (whole.startsWith("<")) {
    throw new Fault("rejected", "answered with a web page", { remedy: "Check the base URL; most end in /v1." });
  }
  if (/^[{[]/.test(whole)) {
    take(whole);
    done = true;
  }
  if (!reader.finished && !done) throw new Fault("unavailable", "ended its stream mid-reply");
  const draft = reader.draft();
  if (!reader.finished && !draft.text && draft.calls.length === 0) throw new Fault("unavailable", "sent no reply");
  return draft;
}
