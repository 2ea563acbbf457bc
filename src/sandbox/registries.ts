// Where package managers keep their credentials.
import { join } from "node:path";
import type { Environment } from "../config/settings.js";
import type { Scope } from "../policy/scope.js";
import type { Command } from "../policy/shell/command.js";

interface Registry {
  programs: RegExp;
  /** In the home folder. Those that are plain names also count in the workspace. */
  files: string[];
  variables: RegExp;
}

const REGISTRIES: Registry[] = [
  {
    programs: /^(npm|npx|pnpm|pnpx|yarn|bun|corepack)$/,
    files: [".npmrc", ".yarnrc", ".yarnrc.yml", ".config/pnpm/rc", ".config/pnpm/auth.ini"],
    variables: /^(p?npm_|yarn_|node_auth_token|corepack_)/i,
  },
  {
    programs: /^(pip[\dx.]*|python[\d.]*|uvx?|poetry|pdm)$/,
    files: [".netrc", ".config/pip/pip.conf", ".pip/pip.conf", ".config/uv/uv.toml", ".local/share/uv/credentials"],
    variables: /^(PIP|UV|POETRY|PDM)_/,
  },
  { programs: /^cargo$/, files: [".cargo/credentials", ".cargo/credentials.toml"], variables: /^CARGO_REGISTR/ },
  { programs: /^go$/, files: [".netrc", ".config/go/env"], variables: /^GO(PROXY|AUTH)$/ },
  { programs: /^mvnw?$/, files: [".m2/settings.xml", ".m2/settings-security.xml"], variables: /^(MAVEN|MVNW)_/ },
  {
    programs: /^gradlew?$/,
    files: [".gradle/gradle.properties", "gradle.properties"],
    variables: /^(ORG_GRADLE_PROJECT|GRADLE)_/,
  },
];

export const REGISTRY_FILES = [...new Set(REGISTRIES.flatMap(({ files }) => files))];

/** A script may run any of them. */
function registriesOf(commands: Command[]): Registry[] {
  const named = REGISTRIES.filter(({ programs }) => commands.some(({ name }) => programs.test(name)));
  return named.length > 0 ? named : REGISTRIES;
}

/** The files with the credentials of the package managers that a line runs. `sensitive` are those of the workspace. */
export function credentialFilesOf(commands: Command[], { home }: Scope, sensitive: string[]): string[] {
  const files = registriesOf(commands).flatMap(({ files }) => files);
  return [
    ...files.map((path) => join(home, path)),
    ...sensitive.filter((path) => files.some((name) => path.endsWith(`/${name}`))),
  ];
}

/** Those of the withheld variables that the line's package managers read, or that their settings refer to. */
export function credentialVariablesOf(commands: Command[], withheld: Environment, settings: string): Environment {
  const isRead = (name: string) =>
    /_proxy$/i.test(name) ||
    registriesOf(commands).some(({ variables }) => variables.test(name)) ||
    settings.includes(`\${${name}`) ||
    settings.includes(`\${env.${name}}`);
  return Object.fromEntries(Object.entries(withheld).filter(([name]) => isRead(name)));
}
