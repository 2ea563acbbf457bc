import { pipeline, type Readable, Transform, type Writable } from "node:stream";
import { StdioServerTransport } from "@modelcontextprotocol/server/stdio";
import { MOST_MESSAGE_BYTES } from "./identity.js";

/** Its message completes "The server …" or "The client …". */
export class TooLong extends Error {
  override readonly message = `sent a message of more than ${MOST_MESSAGE_BYTES / 2 ** 20} MB`;
}

/** The SDK copies an unfinished line anew for each chunk, which takes seconds for a large one. */
function wholeLines(): Transform {
  let held: Buffer[] = [];
  let heldBytes = 0;
  return new Transform({
    transform(chunk: Buffer, _, done) {
      const end = chunk.lastIndexOf("\n") + 1;
      if (end > 0) {
        this.push(Buffer.concat([...held, chunk.subarray(0, end)]));
        [held, heldBytes] = [[], 0];
      }
      held.push(chunk.subarray(end));
      heldBytes += chunk.length - end;
      done(heldBytes > MOST_MESSAGE_BYTES ? new TooLong() : null);
    },
  });
}

/** One message a line, for a client or a server: the SDK's server transport is the one that takes any two streams. */
export function transportOver(input: Readable, output: Writable, onEnd: (error?: Error | null) => void) {
  // Each write that has to wait listens for a drain.
  output.setMaxListeners(0);
  return new StdioServerTransport(pipeline(input, wholeLines(), onEnd), output, {
    maxBufferSize: Number.POSITIVE_INFINITY,
  });
}
