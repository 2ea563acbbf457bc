import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { TOOLCHAINS } from "../../scripts/setup/toolchains.mjs";
import { has } from "../support/programs.js";

export const hasToolchains = has("bwrap", "cargo", "python3") && existsSync(join(TOOLCHAINS, "bin/gradle"));

/** The variables of a user who has those programs, and `home` for their home folder. Nothing reaches the internet. */
export const environmentFor = (home) => ({
  PATH: `${process.env.PATH}:${TOOLCHAINS}/bin`,
  // Where it lies in a temporary folder, only what is on the PATH is in sight.
  ...(/^(\/var)?\/tmp\//.test(TOOLCHAINS) && { PATH: `${process.env.PATH}:${TOOLCHAINS}/bin:${TOOLCHAINS}` }),
  JAVA_HOME: join(TOOLCHAINS, "lib/jvm"),
  RUSTUP_HOME: process.env.RUSTUP_HOME ?? join(homedir(), ".rustup"),
  // Java takes the home folder from the system, not from HOME.
  MAVEN_OPTS: `-Duser.home=${home} -XX:TieredStopAtLevel=1`,
  GRADLE_USER_HOME: join(home, ".gradle"),
  GOFLAGS: "-modcacherw",
  GOSUMDB: "off",
  GOTOOLCHAIN: "local",
  CGO_ENABLED: "0",
  UV_PYTHON_DOWNLOADS: "never",
  PIP_DISABLE_PIP_VERSION_CHECK: "1",
  YARN_ENABLE_TELEMETRY: "0",
  npm_config_update_notifier: "false",
  npm_config_audit: "false",
});
