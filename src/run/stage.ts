import type { Bell } from "../base/async.js";
import type { Requests } from "../broker/requests.js";
import type { Recorder } from "../journal/recorder.js";
import type { Roles } from "../roles/roles.js";
import type { Workspace } from "../workspace/workspace.js";
import type { LoadedProject } from "./project.js";
import type { Services } from "./services.js";

/** What the agents of one run share. */
export interface Stage {
  services: Services;
  project: LoadedProject;
  workspace: Workspace;
  recorder: Recorder;
  roles: Roles;
  requests: Requests;
  /** Rings when mail is posted or a subagent ends. */
  bell: Bell;
}
