// What a run's agents changed, and what an undo does about it. Paths are relative to the workspace's root.

/** What one agent did to one file. */
export interface FileDiff {
  path: string;
  /** Absent when it changed while several agents' commands, or only jobs, were running. */
  agent?: string;
  /** The `seq` of the `turn_started` event of the latest turn that changed it, or 0. */
  turn: number;
  status: "added" | "modified" | "deleted";
  /** Why it is not in the checkout. Absent when it is. */
  absent?: "undone" | "unlanded" | "kept" | "discarded";
  /** A unified diff. */
  diff: string;
}

export interface UndoOptions {
  /** Take back all of this agent's changes, in place of the latest turn's. */
  agent?: string;
  /** Also put back the files that would be kept. A redo brings back what that replaces. */
  force?: boolean;
}

export interface UndoResult {
  restored: string[];
  /** Left as they are. `UndoPlan` says why. */
  kept: string[];
}

/** What an undo or a redo would do. */
export interface UndoPlan extends UndoResult {
  /** A folder is listed, with a slash, only when no file in it is. */
  files: {
    path: string;
    /** `merge` keeps the changes that others have made in the file. */
    action: "restore" | "delete" | "merge" | "keep";
    /** It changed while a command ran, so the change may be the person's. */
    duringCommand: boolean;
    /** Why it is kept. */
    reason?: string;
  }[];
}

/** A prompt that a run can be rewound to. */
export interface RewindPoint {
  /** The `seq` of its `turn_started` event. */
  turn: number;
  prompt: string;
}

export interface RewindOptions {
  /** Both are true by default. */
  conversation?: boolean;
  files?: boolean;
}
