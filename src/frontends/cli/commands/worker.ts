import { type Command, Option } from "commander";
import { oneLine } from "../../../base/text.js";
import { type RunEvent, redisRateLimit, type Supervisor, startWorker } from "../../../index.js";
import { EXIT, interruption, numberFrom, optionsOf, withSupervisor } from "../common.js";
import { LineWriter, showProgress } from "../progress.js";

interface Flags {
  queue: string;
  lease?: number;
  sharedLimit: boolean;
}

export function register(program: Command): void {
  const queue = new Option("--queue <url>", "the Redis that batches use: redis://…").env("RETINUE_QUEUE");
  program
    .command("worker")
    .description("run the rows of queued batches in this checkout, --max-threads at a time, until it is stopped")
    .addOption(queue.makeOptionMandatory())
    .option("--lease <seconds>", "how long after its death its rows go to another (15)", numberFrom(1, { most: 3600 }))
    .option("--no-shared-limit", "do not share the provider's rate limit with the other workers")
    .action(async (_, command: Command) => {
      const { queue, lease, sharedLimit: isShared, debug } = optionsOf<Flags>(command);
      const signal = interruption();
      const log = new LineWriter(process.stderr);
      const show = showProgress(log, debug);

      async function work(supervisor: Supervisor): Promise<void> {
        const worker = await startWorker(supervisor, {
          queue,
          signal,
          leaseSeconds: lease,
          onEvent: (event: RunEvent) => event.type !== "notice" && show(event),
          onNotice: (notice) => show({ ...notice, type: "notice", at: Date.now(), seq: 0 }),
        });
        log.add("Waiting for rows.");
        const reason = await worker.ended;
        if (reason) log.add(`The worker has ended: ${oneLine(reason, 1000)}`);
        process.exitCode = reason ? EXIT.failed : EXIT.interrupted;
      }

      const sharedLimit = isShared ? await redisRateLimit(queue) : undefined;
      await withSupervisor(command, work, { sharedLimit }).finally(() => {
        sharedLimit?.close();
        log.flush();
      });
    });
}
