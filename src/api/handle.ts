import { messageOf } from "../base/errors.js";
import { Feed } from "../journal/feed.js";
import type { Handle, Run } from "./types.js";

/** One piece of work in a run of its own. The handle can be used at once, while the run is still opening. */
export function handleOf<Result, Opened extends Run>(
  open: (feed: Feed) => Promise<Opened>,
  work: (run: Opened) => Promise<Result>,
): Handle<Result> {
  const feed = new Feed();
  let opened: Run | undefined;
  let isStopped = false;
  /** What is sent before the work has begun follows its first message. */
  let early: Parameters<Run["send"]>[] | undefined = [];
  /** For a delegation, its subagent: there is no lead to hear a message. */
  let addressee: string | undefined;
  const stopListening = feed.on((event) => {
    if (event.type === "agent_queued" && event.reportsBy === "host") addressee = event.agent;
    else if (event.type !== "turn_started" && event.type !== "agent_started") return;
    stopListening();
    queueMicrotask(() => {
      const unsent = early ?? [];
      early = undefined;
      for (const [text, agent] of unsent) {
        try {
          opened?.send(text, agent ?? addressee);
        } catch {
          // Whoever sent it has moved on, and one bad message must not end the work.
        }
      }
    });
  });
  const result = open(feed)
    .then(async (run) => {
      opened = run;
      const working = work(run);
      if (isStopped) void run.stop();
      await working.then(
        () => run.close(),
        (error) => run.close(messageOf(error)),
      );
      return working;
    })
    .finally(() => {
      early = undefined;
      feed.end();
    });
  // A host that only reads the events must not be brought down by a rejection that it never asked for.
  const over = result.catch(() => {});
  return {
    result,
    on: (listener) => feed.on(listener),
    events: () => feed.events(),
    send(text, agent) {
      if (early) early.push([text, agent]);
      else opened?.send(text, agent ?? addressee);
    },
    async stop(agent) {
      isStopped = true;
      await (opened ? opened.stop(agent) : over);
    },
  };
}
