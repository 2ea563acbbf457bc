import { LEAD, type Request, type Supervisor } from "../../index.js";
import type { CommonOptions } from "../cli/common.js";
import { Bell } from "./bell.js";
import { chooseThread } from "./commands/agent.js";
import type { CommandContext } from "./commands/context.js";
import { onCommand } from "./commands/jobs.js";
import { currentModel } from "./commands/models.js";
import { reviewPlan, togglePlanning } from "./commands/plan.js";
import { isCommand, runCommand } from "./commands/table.js";
import { type Ask, Dialog } from "./dialogs.js";
import { personRows } from "./event-rows.js";
import { editExternally } from "./external-editor.js";
import { KeyTimer } from "./key-timer.js";
import { type Key, listen } from "./keyboard.js";
import { type Frame, type Size, stack } from "./lines.js";
import { liveArea, promptFrame } from "./live-area.js";
import { Prompt } from "./prompt.js";
import { RequestPanel } from "./request-panel.js";
import { Screen } from "./screen.js";
import { Session, type SessionListener } from "./session.js";

/** Someone who emptied the prompt this recently may be about to type again. */
const TYPING_MS = 1000;
const AGAIN_MS = 2000;

export type ConversationOptions = CommonOptions & { resume?: string | true; plan?: boolean; prompt?: string };

/** Sends each key to the part that has the person's attention, and draws the parts. */
export class App implements CommandContext, SessionListener {
  readonly screen = new Screen((size) => this.#draw(size));
  session!: Session;
  readonly #bell = new Bell();
  #prompt!: Prompt;
  #dialog: Dialog | undefined;
  #panel: RequestPanel | undefined;
  #stopListening: (() => void) | undefined;
  /** Keys that came while one run was giving way to the next. */
  #held: Key[] | undefined;
  readonly #typing = new KeyTimer(TYPING_MS, () => this.screen.refresh(true));
  /** The person has left their message, to answer requests first. */
  #isDraftAside = false;
  #lastInPanel: Key | undefined;
  /** The key that exits if it is pressed again while `#exitAsked` runs. */
  #exitKey = "";
  readonly #exitAsked = new KeyTimer(AGAIN_MS, () => this.screen.refresh(true));

  constructor(
    private readonly supervisor: Supervisor,
    private readonly options: ConversationOptions,
    readonly quit: () => void,
  ) {}

  async open(): Promise<void> {
    const { agent, debug, resume, plan } = this.options;
    this.session = await Session.open(this.supervisor, this.screen, this, { agent, debug, resume, plan });
    this.#prompt = new Prompt(
      () => this.session.run,
      () => this.screen.refresh(true),
    );
  }

  takeTerminal(): void {
    this.#stopListening = listen((key) => this.#press(key));
    this.screen.open();
  }

  releaseTerminal(): void {
    this.screen.close();
    this.#stopListening?.();
    this.#stopListening = undefined;
  }

  async withoutScreen(work: () => Promise<void>): Promise<void> {
    this.releaseTerminal();
    await work().finally(() => this.takeTerminal());
  }

  readonly ask: Ask = (question) =>
    new Promise((resolve) => {
      this.#panel = undefined;
      this.#dialog = new Dialog(question, (answer) => {
        this.#dialog = undefined;
        resolve(answer);
      });
      this.screen.refresh(true);
    });

  async restart(resume?: string): Promise<void> {
    const old = this.session;
    if (resume === old.run.id) return old.say("That is this run.");
    const { agent, debug } = this.options;
    const [model, { sandbox, effort }] = [currentModel(old.run), old.run];
    this.#held = [];
    try {
      // The new run first, so that a config that no longer loads leaves the old one open.
      this.session = await Session.open(this.supervisor, this.screen, this, { agent, debug, resume });
      this.screen.print(old.thread.take().ready);
      const { run } = this.session;
      if (!resume && effort && effort !== run.effort) run.setEffort(effort);
      if (!resume && old.run.planning) run.setPlanning(true);
      else if (!resume && run.sandbox !== sandbox) run.setSandbox(sandbox);
      if (!resume && model && model !== currentModel(run)) run.setModel(model);
      this.#takeBack(old.queue.splice(0));
      await old.run.close();
      if (old.hasBegun)
        this.session.say(`${resume ? "" : "This is a new run. "}To go back: retinue --resume ${old.run.id}`);
    } finally {
      const held = this.#held;
      this.#held = undefined;
      for (const key of held) this.#press(key);
    }
  }

  turnEnded(completed: boolean): void {
    const { queue, run } = this.session;
    const [next] = completed && !run.hasPlan ? queue.splice(0, 1) : [];
    if (next) {
      this.#dispatch(next);
      return;
    }
    // What was queued was meant to follow work that went well.
    this.#takeBack(queue.splice(0));
    this.#bell.ring(run.hasPlan ? "a plan waits for you" : "the turn has ended", () => !this.session.isAtWork);
    if (!run.hasPlan) return;
    // An Enter that is meant for a message must not approve a plan.
    if (this.#prompt.editor.text || this.#dialog) this.session.say("The plan waits for your approval: /plan");
    else this.attempt(() => reviewPlan(this));
  }

  needsPerson({ id, agent }: Request): void {
    this.#bell.ring(`${agent} needs you`, () => this.session.state.requests.has(id));
  }

  /** Shows what goes wrong in `work`, and carries on. */
  attempt(work: () => unknown): void {
    (async () => work())()
      .catch((error) => this.session.fail(error))
      .finally(() => this.screen.refresh(true));
  }

  /** Whether the prompt holds only a y that came too soon. Another y then answers. */
  #holdsEarlyY({ request }: RequestPanel): boolean {
    return request.kind === "approval" && /^y+$/.test(this.#prompt.editor.text);
  }

  /** A message keeps the keys from a request, however long the person thinks. */
  #isWriting(panel: RequestPanel): boolean {
    return this.#prompt.editor.text !== "" && !this.#isDraftAside && !this.#holdsEarlyY(panel);
  }

  #typed(): void {
    this.#isDraftAside = false;
    this.#typing.restart();
  }

  #press(key: Key): void {
    this.screen.refresh(true);
    this.#bell.keyPressed();
    if (key.name !== this.#exitKey) this.#exitAsked.stop();
    if (this.#held) this.#held.push(key);
    else if (key.name === "ctrl+z") this.#suspend();
    else if (this.#dialog) this.#dialog.press(key);
    else {
      const panel = this.#panelNow();
      if (panel) this.#pressAtRequest(key, panel);
      else this.#pressAtPrompt(key);
    }
  }

  #pressAtRequest(key: Key, panel: RequestPanel): void {
    const isAfterY = key.name === "text" && this.#holdsEarlyY(panel);
    if (key.name === "escape" && this.#isWriting(panel)) {
      this.#isDraftAside = true;
      this.#typing.stop();
    } else if (this.#isWriting(panel) || this.#typing.isRunning || (isAfterY && key.text !== "y"))
      this.#pressAtPrompt(key);
    else if (!panel.isSettled) this.#pressTooSoon(key, panel);
    else if (panel.press(key)) {
      this.#lastInPanel = key;
      if (isAfterY) this.#prompt.set("");
    } else this.#pressAtPrompt(key);
  }

  /** The start of a message is kept. A second press of the key that answered the request before is not. */
  #pressTooSoon(key: Key, panel: RequestPanel): void {
    panel.unsettle();
    const isBounce = key.name === this.#lastInPanel?.name && key.text === this.#lastInPanel.text;
    if (!isBounce && key.name !== "escape") this.#pressAtPrompt(key);
  }

  #pressAtPrompt(key: Key): void {
    const { session } = this;
    const { editor, history } = this.#prompt;
    if (key.name === "ctrl+d" && !editor.text) this.#exitAtSecond(key.name, !session.isAtWork);
    else if (key.name === "ctrl+b" && !editor.text) this.attempt(() => onCommand(this, "moveToBackground"));
    else if (key.name === "ctrl+x") this.attempt(() => onCommand(this, "stopCommand"));
    else if (key.name === "up" && !editor.text && session.queue.length > 0) this.#takeBack(session.queue.splice(-1));
    else if (this.#prompt.press(key)) this.#typed();
    else if (key.name === "enter") this.submit();
    else if (key.name === "tab" && session.run.busy && session.thread === session.lead) this.submit(undefined, true);
    else if (key.name === "shift+tab") this.attempt(() => togglePlanning(this));
    else if (key.name === "ctrl+g")
      this.attempt(async () => this.#prompt.set(await editExternally(this, editor.value)));
    else if (key.name === "ctrl+c" && editor.text) this.#prompt.set("");
    else if (key.name === "escape" && session.thread.agent !== LEAD) session.switchTo(LEAD);
    else if ((key.name === "ctrl+c" || key.name === "escape") && session.isAtWork)
      this.attempt(() => session.interrupt());
    else if (key.name === "ctrl+c") this.#exitAtSecond(key.name);
    else if (key.name === "ctrl+t") this.attempt(() => chooseThread(this));
    else if (key.name === "ctrl+l") this.screen.redraw();
    else if (key.name === "ctrl+r") {
      const choices = [...new Set(history.entries.toReversed())].map((value) => ({ value }));
      void this.ask({ title: "Earlier prompts", choices }).then((text) => text && this.#prompt.set(text));
    }
  }

  submit(typed = this.#prompt.editor.value.trimEnd(), isQueued = false): void {
    if (!typed) return;
    this.#prompt.set("");
    this.#typing.stop();
    this.#panel?.unsettle();
    this.#prompt.history.add(typed);
    if (isQueued) this.session.queue.push(typed);
    else this.#dispatch(typed);
  }

  /** Puts messages that were not sent back where they were typed. */
  #takeBack(messages: string[]): void {
    if (messages.length > 0) this.#prompt.set([...messages, this.#prompt.editor.value].filter(Boolean).join("\n"));
  }

  #dispatch(typed: string): void {
    const { editor } = this.#prompt;
    const { session } = this;
    const isShell = /^!\s*\S/.test(typed);
    if (isShell) session.show(personRows(typed, session.columns));
    if (isShell || isCommand(typed)) {
      const work = async () => (isShell ? session.shell(typed.slice(1).trim()) : runCommand(this, typed));
      // A queued command is followed by the next in the queue, as a turn is.
      const goOn = (completed: boolean) => session.queue.length > 0 && !session.run.busy && this.turnEnded(completed);
      this.attempt(() =>
        work().then(
          () => goOn(true),
          (error) => {
            goOn(false);
            throw error;
          },
        ),
      );
      return;
    }
    this.attempt(() =>
      this.session.send(typed).catch((error) => {
        // What could not be sent is given back.
        if (!editor.text) this.#prompt.set(typed);
        throw error;
      }),
    );
  }

  #exitAtSecond(key: string, isSure = false): void {
    if (isSure || this.#exitAsked.isRunning) this.quit();
    this.#exitKey = key;
    this.#exitAsked.restart();
  }

  #suspend(): void {
    this.releaseTerminal();
    // The whole job stops here, npm included, until the shell continues it.
    process.kill(0, "SIGTSTP");
    setImmediate(() => this.takeTerminal());
  }

  #panelNow(): RequestPanel | undefined {
    const { session } = this;
    const [request] = session.state.requests.values();
    if (request === this.#panel?.request) return this.#panel;
    if (!request) [this.#lastInPanel, this.#isDraftAside] = [undefined, false];
    this.#panel =
      request &&
      new RequestPanel(request, session.run.project.place, {
        answer: (answer) => this.attempt(() => session.run.answer(request.id, answer)),
        openThread: () => this.attempt(() => session.switchTo(request.agent)),
        print: (rows) => this.screen.print(["", ...rows]),
        refresh: () => this.screen.refresh(true),
      });
    return this.#panel;
  }

  #draw(size: Size): Frame {
    const { ready, arriving } = this.session.thread.take();
    if (ready.length > 0) this.screen.print(ready);
    const controls = this.#dialog?.view(size) ?? this.#controls(size);
    return liveArea(this.session, arriving, controls, size, this.#dialog !== undefined);
  }

  #controls(size: Size): Frame {
    const { session } = this;
    const notice = this.#exitAsked.isRunning ? `Press Ctrl-${this.#exitKey.at(-1)?.toUpperCase()} again to exit` : "";
    const panel = this.#panelNow();
    if (!panel) return promptFrame(session, this.#prompt, size, notice);
    const isEarly = !panel.isSettled || this.#typing.isRunning;
    const instead = this.#isWriting(panel) ? "Esc keeps your message and lets you answer" : isEarly ? "…" : undefined;
    const showsPrompt = this.#typing.isRunning || this.#prompt.editor.text !== "" || notice;
    const prompt = showsPrompt
      ? stack([""], promptFrame(session, this.#prompt, { ...size, rows: 5 }, notice))
      : { lines: [] };
    const panelSize = { ...size, rows: size.rows - prompt.lines.length - 2 };
    return stack(panel.view(panelSize, session.state.requests.size - 1, instead), instead ? prompt : prompt.lines);
  }
}
