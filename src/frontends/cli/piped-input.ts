import { fstatSync } from "node:fs";
import { decodeText, EncodingError } from "../../base/encoding.js";
import { RetinueError } from "../../base/errors.js";

const MOST_BYTES = 2 << 20;
const PATIENCE_MS = 3000;

/** A terminal and /dev/null are not input that someone has sent. */
export function isPiped(): boolean {
  const stats = fstatSync(0);
  return stats.isFIFO() || stats.isSocket() || stats.isFile();
}

/** All of standard input. Unless it `mustWait`, it gives up on a pipe that stays silent, as CI and ssh leave them. */
export async function readPiped(mustWait: boolean): Promise<string> {
  const { stdin } = process;
  const giveUp = (): void => {
    console.error(
      `retinue: No input came in ${PATIENCE_MS / 1000} s, so the run starts without it. To wait for it, add "-"; to skip the wait, add </dev/null.`,
    );
    stdin.destroy();
  };
  // After one more look at the pipe, in case this process was the slow one.
  const timer = mustWait
    ? undefined
    : setTimeout(() => setImmediate(() => bytes === 0 && !stdin.readableEnded && giveUp()), PATIENCE_MS);
  const chunks: Buffer[] = [];
  let bytes = 0;
  await new Promise((resolve, reject) => {
    stdin.on("end", resolve).on("close", resolve).on("error", reject);
    stdin.on("data", (chunk: Buffer) => {
      chunks.push(chunk);
      bytes += chunk.length;
      if (bytes > MOST_BYTES)
        reject(invalid("is larger than 2 MB. Put it in a file, and name the file in the prompt."));
    });
  }).finally(() => {
    clearTimeout(timer);
    stdin.destroy();
  });
  try {
    return decodeText(Buffer.concat(chunks));
  } catch (error) {
    if (!(error instanceof EncodingError)) throw error;
    throw invalid(`${error.message}. Convert it on the way, for example with: iconv -f GBK -t UTF-8`);
  }
}

const invalid = (problem: string): RetinueError => new RetinueError("invalid_input", `Standard input ${problem}`);
