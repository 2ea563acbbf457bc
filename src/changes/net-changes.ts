import { ChangeLog, gitFolderOf, type StandingStep, stretchesOf } from "./change-log.js";
import { Storage } from "./storage.js";
import { isFileChange } from "./versions.js";

export interface NetChanges {
  /** With those of a command that a kill left without a result. */
  changed: string[];
  /** They are as they were before, as a scratch file is once it has been deleted. */
  changedBack: string[];
}

/** Reads a run's log, and gives a function that says what some of its steps came to. */
export function netChangesOf(stateDir: string, run: string) {
  const { steps } = new ChangeLog(new Storage(stateDir), run);
  return (isChosen: (step: StandingStep) => boolean = () => true): NetChanges => {
    const chosen = steps.filter(isChosen);
    const standing = stretchesOf(chosen);
    const touched = chosen.flatMap(({ files }) =>
      [...files].flatMap(([name, change]) => (isFileChange(change) ? name : [])),
    );
    const names = [...new Set(touched)].filter((name) => !gitFolderOf(name));
    return {
      changed: names.filter((name) => standing.get(name)?.some((stretch) => isFileChange(stretch) && !stretch.doubt)),
      changedBack: names.filter((name) => !standing.has(name)),
    };
  };
}
