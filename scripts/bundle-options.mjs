export const bundleOptions = {
  bundle: true,
  platform: "node",
  target: "node20",
  logLevel: "warning",
  define: { "process.env.NODE_ENV": '"production"' },
  // These find files beside themselves, hold native code, or must be the host's own copy. They are among the
  // package's dependencies, with those that are loaded through createRequire, and zod, whose types are public.
  external: ["@opentelemetry/api", "@vscode/ripgrep", "piscina"],
};

export const esmOptions = {
  ...bundleOptions,
  format: "esm",
  minify: true,
  // For stack traces, and for libraries that tell errors apart by name.
  keepNames: true,
  lineLimit: 120,
  // Bundled CommonJS packages call require for Node's own modules.
  banner: { js: 'const require = process.getBuiltinModule("node:module").createRequire(import.meta.url);' },
};
