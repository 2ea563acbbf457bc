export const bundleOptions = {
  bundle: true,
  platform: "node",
  target: "node20",
  logLevel: "warning",
  define: { "process.env.NODE_ENV": '"production"' },
  // These find files beside themselves, hold native code, or must be the host's own copy.
  external: ["@anthropic-ai/sandbox-runtime", "@opentelemetry/api", "@vscode/ripgrep", "bullmq", "piscina"],
};

export const esmOptions = {
  ...bundleOptions,
  format: "esm",
  // Bundled CommonJS packages call require for Node's own modules.
  banner: { js: 'const require = process.getBuiltinModule("node:module").createRequire(import.meta.url);' },
};
