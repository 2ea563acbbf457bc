import { Redis, type RedisOptions } from "ioredis";
import { unlessAborted } from "../../base/async.js";
import { messageOf, RetinueError } from "../../base/errors.js";

const ANSWER_MS = 5000;
const RECONNECT_MS = 250;

/** For those who retry by themselves: a command fails at once while Redis is away. */
export const FAIL_FAST = { enableOfflineQueue: false, maxRetriesPerRequest: 0, commandTimeout: 4 * ANSWER_MS };

export interface RedisConnection {
  redis: Redis;
  /** The address without its user and password. */
  shown: string;
}

/** The address is never repeated, since a wrong one may hold a password anywhere. */
function shownOf(address: string): string {
  const url = URL.canParse(address) ? new URL(address) : undefined;
  if (url && /^rediss?:$/.test(url.protocol) && url.hostname && /^(\/\d*)?$/.test(url.pathname) && !url.hash) {
    if (!url.search && !/%(?![\da-f]{2})/i.test(address)) return `${url.protocol}//${url.host}${url.pathname}`;
  }
  throw new RetinueError(
    "invalid_usage",
    "A queue's address looks like redis://[[USER]:PASSWORD@]HOST[:PORT][/DB], or rediss://… for TLS. Percent-encode any punctuation in the password.",
  );
}

/** Fails within seconds if Redis is not there. Once connected, it reconnects for as long as it is open. */
export async function connect(address: string, options: RedisOptions): Promise<RedisConnection> {
  const shown = shownOf(address);
  const redis = new Redis(address, { ...options, lazyConnect: true, retryStrategy: () => RECONNECT_MS });
  // Only the words are kept: an error from ioredis carries its command, which may be the one with the password.
  let fault: string | undefined;
  redis.on("error", (error: NodeJS.ErrnoException) => {
    fault ??= messageOf(error) || error.code;
  });
  const ping = redis.connect().then(() => redis.ping());
  const answered = await unlessAborted(ping, AbortSignal.timeout(ANSWER_MS)).catch(() => false);
  if (answered && !fault) return { redis, shown };
  redis.disconnect();
  throw new RetinueError(
    "queue_unavailable",
    `Redis at ${shown} cannot be used (${fault ?? "it does not answer"}). Check the address and the password, and that it is running.`,
  );
}
