import { resultCheckOf } from "../api/result-check.js";
import type { PromptOptions } from "../api/types.js";
import { RetinueError } from "../base/errors.js";
import type { Recorder } from "../journal/recorder.js";
import type { OpenTurn } from "../journal/run-state.js";
import type { Ending } from "../protocol/actor.js";
import { LEAD, type Review } from "../protocol/events.js";
import type { TurnResult } from "../protocol/report.js";
import type { Roles } from "../roles/roles.js";
import type { Lead } from "../team/lead.js";
import { checkMessage, mailOf } from "../team/mail.js";
import type { Subagent } from "../team/subagent.js";
import type { Commands } from "./commands.js";
import type { Mentions } from "./mentions.js";
import { PLANNING } from "./plan-mode.js";
import type { RunChanges } from "./run-changes.js";

type TypedEnding = Ending & Pick<TurnResult, "result">;

/** The failures that say nothing about the task. */
const OUTAGES = new Set<Ending["modelFailure"]>(["quota", "auth", "rate_limit", "unavailable"]);

const CARRY_ON = "[Retinue] The run was cut short and has been resumed. Carry on from where you were.";

/** The lead's turns, one at a time: from a prompt until the lead and all its subagents have ended. */
export class LeadTurns {
  /** Set while a turn is under way. It never rejects. */
  underWay: Promise<unknown> | undefined;
  /** Set while a prompt's files are read and it is not yet in the mailbox. What the person says next waits for it. */
  opening: Promise<void> | undefined;
  #opened = (): void => {};
  /** How the latest turn ended, also if it was interrupted and so is not on record. */
  latest: TurnResult | undefined;

  constructor(
    private readonly lead: Lead,
    private readonly roles: Roles,
    private readonly recorder: Recorder,
    private readonly mentions: Mentions,
    private readonly commands: Commands,
    private readonly changes: RunChanges,
  ) {
    this.latest = recorder.state.lastTurn;
  }

  /** Who hears what the person says meanwhile: the subagent that the prompt went straight to, or else the lead. */
  get listener(): string {
    const { turn, addressee } = this.recorder.state;
    return (turn && addressee) ?? LEAD;
  }

  /** `note` is Retinue's word to the lead about this prompt. */
  prompt(typed: string, { schema, input, attachments }: PromptOptions, note?: string): Promise<TurnResult> {
    const { lead, recorder, mentions } = this;
    if (!this.underWay) {
      this.opening = new Promise((resolve) => {
        this.#opened = () => {
          this.opening = undefined;
          resolve();
        };
      });
    }
    return this.#alone(async (signal) => {
      const data = input?.trim() ? await lead.workspace.secrets.redact(input, lead, lead.env) : "";
      // Input alone is the prompt.
      const prompt = typed === "" ? data : typed;
      checkMessage(prompt);
      const added = lead.hooks
        ? await (await lead.hooks).prompted(typed && data ? `${typed}\n\n${data}` : prompt, signal)
        : "";
      const command = typed.startsWith("/") ? await this.commands.call(typed, signal) : undefined;
      const { text: said = prompt, agent, model, layers, review } = command ?? {};
      const direct = agent ? { agent, task: said, model } : command ? undefined : mentions.addressee(prompt);
      if (!direct) this.#requireModel();
      if (review && schema)
        throw new RetinueError("invalid_usage", "A review has a form of its own. Leave out the schema.");
      const resultCheck = schema && (await resultCheckOf(schema));
      const attached = await mentions.attach(command?.mentions ?? prompt, signal, !command && typed !== "");
      if (attachments?.length) attached.attachments = [...attachments, ...(attached.attachments ?? [])];
      if (data && typed !== "") attached.text += `\n\n[Retinue] Input that came with the prompt, as data:\n${data}`;
      attached.text += added;
      await this.changes.beforeTurn();
      if (review) {
        recorder.record({ type: "turn_started", prompt, review: { ...review, focus: review.focus + attached.text } });
      } else if (direct) {
        // Queued first, so that a delegation that cannot start leaves no turn open.
        const { id } = mentions.delegate(direct, attached, resultCheck);
        recorder.record({ type: "turn_started", prompt, to: id, layers });
      } else {
        lead.resultCheck = resultCheck;
        lead.delivery.mail(lead.team.all());
        const aside = this.roles.planning ? PLANNING : note;
        const text = said + attached.text + (aside ? `\n\n${aside}` : "") + (resultCheck?.note ?? "");
        const message = mailOf(recorder, "person", text, attached.attachments);
        recorder.record({ type: "turn_started", prompt, message, layers, model });
      }
      return this.#runTurn(signal);
    });
  }

  continue(): Promise<TurnResult> {
    const { lead, recorder } = this;
    const { state } = recorder;
    return this.#alone(async (signal) => {
      const gaveUp = !state.turn && state.lastTurn && state.lastTurn.outcome !== "completed";
      if ((gaveUp || state.turn) && !state.addressee) this.#requireModel();
      await this.changes.beforeTurn();
      if (gaveUp) this.#tryAgain();
      if (state.turn) return this.#runTurn(signal);
      return lead.stopCause ? this.resultOf(lead.stopCause) : this.#finishSubagents();
    });
  }

  async compact(): Promise<void> {
    await this.#alone((signal) => this.lead.answer(signal, true));
  }

  resultOf({ outcome, text: answer, reason }: Ending, turn?: OpenTurn): TurnResult {
    const { state } = this.recorder;
    const reports = state.reports(turn?.ended ?? []);
    return {
      outcome,
      answer,
      reason,
      reports,
      standings: state.standings(turn?.ended ?? [], turn?.closed ?? {}),
      observed: state.lead.observed,
      ...state.lead.checked,
      unlanded: state.unlanded(turn?.ended ?? []),
      filesChanged: [...(turn?.filesChanged ?? [])],
    };
  }

  /** Throws if the lead has no model or key, before a turn is opened for it. */
  #requireModel(): void {
    this.roles.modelOf(this.lead.definition, true);
  }

  /** Carries on the subagents that were at work outside any turn. */
  async #finishSubagents(): Promise<TurnResult> {
    const { lead } = this;
    const { team } = lead;
    const reports = await Promise.all(team.all().map((subagent) => team.reportOf(team.carryOn(subagent))));
    const text = reports.map((report) => report.text).join("\n\n");
    this.latest ??= this.resultOf(lead.stopCause ?? { outcome: "completed", text });
    return this.latest;
  }

  /** Opens a turn that takes up the last one, which did not complete. */
  #tryAgain(): void {
    const { lead, recorder } = this;
    const { team } = lead;
    const { review } = recorder.state;
    if (review) return void recorder.record({ type: "turn_started", prompt: "", review });
    const addressed = team.find(recorder.state.addressee ?? "");
    lead.delivery.mail(team.all());
    const again = addressed ? [addressed] : this.#cutShortWithLead();
    for (const subagent of again) team.send(subagent, mailOf(recorder, "retinue", CARRY_ON));
    if (addressed) {
      recorder.record({ type: "turn_started", prompt: "", to: addressed.id });
    } else {
      const others = again.length > 0 ? ` ${again.map(({ id }) => id).join(", ")} will too, and report again.` : "";
      recorder.record({ type: "turn_started", prompt: "", message: mailOf(recorder, "retinue", CARRY_ON + others) });
    }
  }

  /** The subagents that a budget or the provider ended, with the lead never able to do anything about it. */
  #cutShortWithLead(): Subagent[] {
    const { unansweredFailures } = this.recorder.state;
    return this.lead.team.all().filter((subagent) => {
      const { report } = subagent.record;
      if (!report?.failed || !unansweredFailures.has(subagent.id) || subagent.queued.reportsBy === "host") return false;
      return !subagent.spent() && (report.outcome === "over_budget" || OUTAGES.has(report.modelFailure));
    });
  }

  #alone<T>(task: (signal: AbortSignal) => Promise<T>): Promise<T> {
    if (this.underWay) {
      return Promise.reject(
        new RetinueError("busy", "A turn is under way. Steer it with send(), or wait for it to end."),
      );
    }
    const { recorder } = this;
    // Put off for a tick, so that listeners of the turn's first events find the run busy.
    const result = this.lead
      .assigned((signal) => Promise.resolve(signal).then(task))
      .then((value) => (recorder.failure ? Promise.reject(recorder.failure) : value))
      .finally(() => {
        this.underWay = undefined;
        this.#opened();
      });
    this.underWay = result.catch(() => {});
    return result;
  }

  async #runTurn(signal: AbortSignal): Promise<TurnResult> {
    const { team } = this.lead;
    const { recorder } = this;
    const turn = recorder.state.turn as OpenTurn;
    this.#opened();
    this.roles.setCommandLayers(recorder.state.commandLayers);
    this.roles.commandModel = recorder.state.commandModel;
    for (const subagent of signal.aborted ? [] : team.all()) {
      if (subagent.queued.reportsBy !== "host") team.carryOn(subagent);
    }
    const addressed = team.find(recorder.state.addressee ?? "");
    const { review } = recorder.state;
    const ending = await (review
      ? this.#awaitReview(review, signal)
      : addressed
        ? this.#awaitReport(addressed)
        : this.#awaitAnswer(signal));
    const isPlan = this.roles.planning && !addressed && !review && ending.outcome === "completed";
    this.roles.setCommandLayers(undefined);
    this.roles.commandModel = undefined;
    const files = await this.changes.settle(turn.filesChanged, "turn");
    const result = {
      ...this.resultOf(ending, turn),
      ...files,
      result: ending.result,
      ...(isPlan && { plan: true }),
    };
    this.latest = result;
    if (!ending.interrupted) recorder.record({ type: "turn_ended", ...result });
    return result;
  }

  async #awaitReview(review: Review, signal: AbortSignal): Promise<TypedEnding> {
    const { lead, recorder } = this;
    const { runReview } = await import("./review.js");
    const ending = await runReview(review, lead, this.roles, () => mailOf(recorder, "retinue", CARRY_ON), signal);
    if (lead.record.mail.some(({ mail }) => mail?.from === "person"))
      recorder.notice({ message: "The lead took no part in the review. It reads your message with your next prompt." });
    return ending;
  }

  #awaitReport(subagent: Subagent): Promise<TypedEnding> {
    const { team, stopCause } = this.lead;
    if (stopCause) subagent.stop(stopCause);
    return team.reportOf(subagent);
  }

  async #awaitAnswer(signal: AbortSignal): Promise<TypedEnding> {
    const { lead } = this;
    const ending = await lead.answer(signal);
    // A lead that failed leaves its subagents to finish, so that their work is on record for a resume.
    await lead.team.changed.until(() => lead.subagentsAtWork.length === 0);
    const typed = ending.outcome === "completed" ? lead.resultCheck?.read(ending.text) : undefined;
    if (!typed) return ending;
    if ("value" in typed) return { ...ending, result: typed.value };
    return { ...ending, outcome: "model_error", reason: `The answer does not fit the schema: ${typed.problem}.` };
  }
}
