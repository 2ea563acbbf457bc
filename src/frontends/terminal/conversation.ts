import manifest from "../../../package.json" with { type: "json" };
import { messageOf } from "../../base/errors.js";
import { isInside } from "../../base/paths.js";
import { LEAD, type Supervisor } from "../../index.js";
import { EXIT, interruption } from "../cli/common.js";
import { tokensText } from "../wording.js";
import { App, type ConversationOptions } from "./app.js";
import { fit } from "./lines.js";
import { bold, dim } from "./style.js";

function greet(app: App): void {
  const { session, screen } = app;
  const { cwd, home } = session.run.project.place;
  const folder = isInside(home, cwd) ? `~${cwd.slice(home.length)}` : cwd;
  screen.print([`${bold("Retinue")} ${dim(fit(`${manifest.version} · ${folder}`, screen.size.columns - 8))}`]);
  try {
    void session.run.model;
  } catch (error) {
    session.say(messageOf(error));
    app.attempt(async () => (await import("./commands/setup.js")).setUp(app));
  }
}

/** Holds a conversation until the person leaves. The terminal is put back on every way out. */
export async function runConversation(supervisor: Supervisor, options: ConversationOptions): Promise<void> {
  let quit = (): void => {};
  const left = new Promise<void>((resolve) => {
    quit = resolve;
  });
  const app = new App(supervisor, options, quit);
  await app.open();
  const signal = interruption();
  const release = (): void => app.releaseTerminal();
  signal.addEventListener("abort", quit);
  process.on("SIGQUIT", quit).on("exit", release).on("uncaughtExceptionMonitor", release);
  // A terminal that has gone fails every read and write.
  process.stdin.on("end", quit).on("error", quit);
  process.stdout.on("error", quit);
  greet(app);
  app.takeTerminal();
  if (options.prompt) app.submit(options.prompt);
  await left;
  const { session } = app;
  session.switchTo(LEAD);
  app.screen.print(session.lead.take(true).ready);
  release();
  const { run, usage } = await session.run.close();
  if (session.hasBegun) process.stdout.write(`\n${tokensText(usage)}. To carry on: retinue --resume ${run}\n`);
  process.exitCode = signal.aborted ? EXIT.interrupted : EXIT.done;
}
