import { createHash } from "node:crypto";
import { closeSync, createReadStream, fsyncSync, openSync, writeFileSync } from "node:fs";

const WRITE_AT_LENGTH = 1 << 15;

/**
 * A file's lines as bytes, whichever way they end. The last is what follows the last line end, so it may be empty.
 * A line that grows past `mostBytes` is given at once, for the caller to refuse.
 */
export async function* linesOf(path: string, mostBytes = Number.POSITIVE_INFINITY): AsyncGenerator<Buffer> {
  let unended = "";
  let afterReturn = false;
  // Latin-1 keeps each byte as it is, so a character may straddle two chunks.
  for await (const chunk of createReadStream(path, "latin1") as AsyncIterable<string>) {
    const lines = chunk.slice(afterReturn && chunk[0] === "\n" ? 1 : 0).split(/\r\n?|\n/);
    afterReturn = chunk.endsWith("\r");
    lines[0] = unended + lines[0];
    unended = lines.pop() as string;
    for (const line of lines) yield Buffer.from(line, "latin1");
    if (unended.length > mostBytes) break;
  }
  yield Buffer.from(unended, "latin1");
}

/** Writes a file through to the disk, and returns its digest. */
export async function writeLines(path: string, lines: AsyncIterable<string | Buffer>, mode: number): Promise<string> {
  const hash = createHash("sha256");
  const fd = openSync(path, "w", mode);
  let unwritten = "";
  const write = (bytes?: Buffer): void => {
    for (const part of bytes ? [unwritten, bytes] : [unwritten]) {
      hash.update(part);
      writeFileSync(fd, part);
    }
    unwritten = "";
  };
  try {
    for await (const line of lines) {
      if (typeof line === "string") unwritten += line;
      else write(line);
      if (unwritten.length > WRITE_AT_LENGTH) write();
    }
    write();
    fsyncSync(fd);
  } finally {
    closeSync(fd);
  }
  return hash.digest("hex");
}
