// What the defaults keep from agents. The sandbox masks and mounts the same paths.

/** File names, at any depth, in which `*` is any run of characters. Ask the policy before masking: a user may allow one. */
export const SECRET_NAMES: readonly string[] = [
  ".env",
  ".env.*",
  "id_rsa",
  "id_dsa",
  "id_ecdsa",
  "id_ecdsa_sk",
  "id_ed25519",
  "id_ed25519_sk",
  "*.pem",
  "*.key",
  "*.p12",
  "*.pfx",
  "*.ppk",
  ".netrc",
  ".pgpass",
  ".git-credentials",
];

/** Names that fit `SECRET_NAMES` and hold nothing secret: templates and certificates. */
export const HARMLESS_NAMES: readonly string[] = [
  ...["example", "sample", "template", "tmpl", "dist"].flatMap((kind) => [`.env.${kind}`, `.env.*.${kind}`]),
  ...["*cert", "*chain", "*bundle", "*pub", "*public", "ca", "*-ca", "roots"].map((stem) => `${stem}.pem`),
  "public.key",
];

/** Folders and files of credentials, relative to the home folder. */
export const HOME_CREDENTIALS: readonly string[] = [
  ".ssh",
  ".gnupg",
  ".aws",
  ".azure",
  ".kube",
  ".docker/config.json",
  ".config/gcloud",
  ".config/gh",
  ".config/git/credentials",
  ".config/github-copilot",
  ".config/op",
  ".config/rclone",
  ".password-store",
  ".local/share/keyrings",
  "Library/Keychains",
  ".netrc",
  ".pgpass",
  ".git-credentials",
  ".npmrc",
  ".pypirc",
  ".cargo/credentials",
  ".cargo/credentials.toml",
  ".gem/credentials",
  ".terraform.d/credentials.tfrc.json",
  ".vault-token",
  ".cache/huggingface/token",
  ".claude.json",
  ".claude/.credentials.json",
  ".codex/auth.json",
  ".gemini/oauth_creds.json",
  ".qwen/oauth_creds.json",
  ".local/share/opencode/auth.json",
];

/** Folders and files, relative to the workspace, that decide what agents may do or what runs outside the sandbox. */
export const PROTECTED_PATHS: readonly string[] = [
  ".git",
  ".retinue",
  ".mcp.json",
  ".claude",
  ".codex",
  ".opencode",
  "opencode.json",
  "opencode.jsonc",
  ".gemini",
  ".qwen",
  ".codely-cli",
  ".codeartsdoer",
  ".github/agents",
  ".cursor/agents",
  ".cursor/mcp.json",
  ".cursor/hooks.json",
  ".cursor/cli.json",
  ".cursor/cli-config.json",
  ".github/hooks",
];
