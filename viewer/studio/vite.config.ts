import { defineConfig } from "vite";
import { decoders } from "../decoders.plugin.ts";

export default defineConfig({
  root: "studio",
  base: "./",
  logLevel: "warn",
  plugins: [decoders()],
  build: { emptyOutDir: true, chunkSizeWarningLimit: 1000 },
});
