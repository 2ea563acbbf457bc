import type { Trees } from "../files/folder.js";
import type { Scope } from "../policy/scope.js";
import type { Denied, DeniedFiles } from "./denied.js";

export class Files {
  #finder: Promise<DeniedFiles> | undefined;

  constructor(private readonly trees: Trees) {}

  /**
   * The existing paths that the scope's policy does not allow, folded to folders where whole. What follows from
   * the scope's read-only mode, `reads` or `owns` is left out.
   */
  async denied(scope: Scope): Promise<Denied> {
    this.#finder ??= import("./denied.js").then(({ DeniedFiles }) => new DeniedFiles(this.trees));
    return (await this.#finder).of(scope);
  }
}
