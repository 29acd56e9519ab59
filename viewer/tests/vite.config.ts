/** Turns the tests into JavaScript, since Node 20 runs no TypeScript. */

import { readdirSync } from "node:fs";
import { defineConfig } from "vite";

const tests = readdirSync("tests").filter((name) => name.endsWith(".test.ts"));

export default defineConfig({
  logLevel: "warn",
  publicDir: false,
  // Outside the bundle, three-mesh-bvh would load a second copy of three.js.
  ssr: { noExternal: true },
  build: {
    ssr: true,
    sourcemap: true,
    outDir: "dist/tests",
    rolldownOptions: {
      input: [...tests, "meanings.ts"].map((name) => `tests/${name}`),
      output: { entryFileNames: "[name].mjs", chunkFileNames: "shared/[name]-[hash].mjs" },
    },
  },
});
