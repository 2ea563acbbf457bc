import type { Recorder } from "../journal/recorder.js";
import { LEAD } from "../protocol/events.js";
import type { Lead } from "../team/lead.js";
import { checkMessage, mailOf } from "../team/mail.js";
import type { Commands } from "./commands.js";
import type { Lifetime } from "./lifetime.js";
import type { Mentions } from "./mentions.js";
import type { LeadTurns } from "./turns.js";

/** Delivers what the person says outside a prompt, in the order in which it was sent. */
export class Steering {
  #attaching: Promise<void> | undefined;
  #sending: Promise<void> = Promise.resolve();

  constructor(
    private readonly lead: Lead,
    private readonly recorder: Recorder,
    private readonly turns: LeadTurns,
    private readonly mentions: Mentions,
    private readonly commands: Commands,
    private readonly lifetime: Lifetime,
  ) {}

  send(text: string, agent?: string): void {
    const { hooks, team } = this.lead;
    if (!hooks) return void this.#deliver(text, agent);
    // A bad message or an unknown agent is refused before any hook runs.
    checkMessage(text);
    if (agent !== undefined && agent !== LEAD) team.get(agent);
    const checked = this.#sending.then(async () => (await hooks).prompted(text, this.lifetime.signal));
    const sent = checked.then((added) => this.#deliver(text + added, agent));
    this.#sending = sent.catch(() => {});
    this.lifetime.track(sent);
  }

  #deliver(text: string, agent?: string): void {
    const { lead, turns, mentions, lifetime } = this;
    lifetime.assertOpen();
    const message = mailOf(this.recorder, "person", text);
    const to = agent ?? turns.listener;
    const subagent = to === LEAD ? undefined : lead.team.get(to);
    // Reading what a message mentions takes time, and a later one must not overtake it.
    const earlier = (agent ?? LEAD) === LEAD && (turns.opening ?? this.#attaching);
    if (earlier) {
      lifetime.track(earlier.then(() => this.#deliver(text, agent)));
    } else if (!subagent) {
      const { signal } = lifetime;
      const attaching = (
        text.startsWith("/") ? this.commands.steer(text, mentions, signal) : mentions.steer(text, signal)
      )?.finally(() => {
        this.#attaching = undefined;
      });
      this.#attaching = attaching?.catch(() => {});
      if (attaching) lifetime.track(attaching);
    } else if (subagent.working && subagent.isClosing) {
      // One that is just finishing takes it as a follow-up.
      lifetime.track(subagent.working.then(() => this.#deliver(text, to)));
    } else lead.team.send(subagent, message);
  }
}
