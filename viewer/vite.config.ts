import { existsSync } from "node:fs";
import { defineConfig } from "vite";
import { decoders } from "./decoders.plugin.ts";
import { compressed, WIDGET_PAGE, WIDGET_SCRIPT, widgetPage } from "./site.plugin.ts";

export default defineConfig({
  base: "./",
  plugins: [decoders(), widgetPage(), compressed()],
  build: {
    outDir: "../worldroom/hosting/static",
    emptyOutDir: true,
    license: { fileName: "licenses.md" },
    reportCompressedSize: false,
    // three.js alone is over the default, and the first frame needs all of it.
    chunkSizeWarningLimit: 1000,
    rolldownOptions: { input: ["index.html", ...(existsSync(WIDGET_SCRIPT) ? [WIDGET_PAGE] : [])] },
  },
});
