import { defineConfig } from "vite";
import { decoders } from "./decoders.plugin.ts";

export default defineConfig({
  base: "./",
  plugins: [decoders()],
  build: {
    outDir: "../worldroom/hosting/static",
    emptyOutDir: true,
    license: { fileName: "licenses.md" },
    // three.js alone is over the default, and the first frame needs all of it.
    chunkSizeWarningLimit: 1000,
  },
});
