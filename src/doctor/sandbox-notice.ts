import { mayUse } from "../agents/definition.js";
import type { Extension } from "../api/extension.js";
import type { Run } from "../api/types.js";
import { hasFullAccess } from "../sandbox/grants.js";

const SHELL = "run_shell_command";

/** The trial costs a child process, which must not hold up the first request. */
const AFTER_START_MS = 1000;

/** Says once, soon after a run starts and at the latest with its first command, if no sandbox works. */
export function sandboxNoticeExtension(): Extension {
  const watched = new WeakMap<Run, () => Promise<void> | undefined>();
  return {
    extendRole({ run, definition, scope, env, notice }): undefined {
      if (watched.has(run) || hasFullAccess(scope) || !mayUse(definition, SHELL)) return;
      let trial: Promise<void> | undefined;
      const tryOnce = (): void => {
        trial ??= import("../sandbox/trial.js").then(async ({ findSandbox }) => {
          const found = await findSandbox(env);
          if (!found.backend)
            notice({ message: `Every command needs a person's approval, because ${found.cause}. ${found.remedy}` });
        });
      };
      const timer = setTimeout(tryOnce, AFTER_START_MS).unref();
      run.on((event) => event.type === "reply" && event.message.calls.some(({ name }) => name === SHELL) && tryOnce());
      watched.set(run, () => {
        clearTimeout(timer);
        return trial;
      });
    },
    closed: (run) => watched.get(run)?.(),
  };
}
