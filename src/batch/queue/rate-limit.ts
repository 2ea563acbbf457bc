import type { SharedLimit } from "../../gateway/session.js";
import { connect, FAIL_FAST } from "./redis.js";

// Both run on Redis's clock, so the workers' clocks need not agree. The key holds when the next request is due.
const DUE = `
local time = redis.call("TIME")
local now = time[1] * 1000 + time[2] / 1000
local due = math.max(now, tonumber(redis.call("GET", KEYS[1]) or 0))
local function postpone(to)
  redis.call("SET", KEYS[1], string.format("%.3f", to), "PX", math.ceil(to - now) + 1)
end
-- A request may be this many milliseconds early, or waking late would waste a part of the limit.
local early = 100`;

const CLAIM = `${DUE}
if due - now > early then return math.ceil(due - now - early) end
if tonumber(ARGV[1]) > 0 then postpone(due + ARGV[1]) end
return 0`;

const PAUSE = `${DUE}
postpone(math.max(due, now + ARGV[1] + early))`;

export async function redisRateLimit(address: string): Promise<SharedLimit & { close(): void }> {
  const { redis } = await connect(address, FAIL_FAST);
  const ask = (script: string, provider: string, ms: number) => redis.eval(script, 1, `retinue:limit:${provider}`, ms);
  return {
    claim: async (provider, perMinute) => Number(await ask(CLAIM, provider, perMinute ? 60_000 / perMinute : 0)),
    pause: async (provider, ms) => void (await ask(PAUSE, provider, ms)),
    close: () => redis.disconnect(),
  };
}
