/** What the build holds beside the page: the widget's copy of it, and compressed files. */

import { readFileSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import { promisify } from "node:util";
import { gzip } from "node:zlib";
import type { Plugin } from "vite";

export const WIDGET_PAGE = resolve("widget.html");
export const WIDGET_SCRIPT = "src/widget/main.ts";
const PAGE_SCRIPT = "src/main.ts";

/** `widget.html` is `index.html` with another script. */
export function widgetPage(): Plugin {
  return {
    name: "widget-page",
    enforce: "pre",
    resolveId: (id) => (id === WIDGET_PAGE ? id : null),
    load(id) {
      if (id !== WIDGET_PAGE) return null;
      const page = readFileSync("index.html", "utf8");
      if (!page.includes(PAGE_SCRIPT)) throw new Error(`index.html no longer runs ${PAGE_SCRIPT}.`);
      return page.replace(PAGE_SCRIPT, WIDGET_SCRIPT);
    },
  };
}

/** Writes `NAME.gz` beside each script, style and module, where web servers look for it. */
export function compressed(): Plugin {
  return {
    name: "compressed",
    async writeBundle({ dir = "" }, bundle) {
      const paths = Object.keys(bundle)
        .filter((name) => /\.(js|css|wasm)$/.test(name))
        .map((name) => join(dir, name));
      const pack = async (path: string) =>
        writeFile(`${path}.gz`, await promisify(gzip)(readFileSync(path)));
      await Promise.all(paths.map(pack));
    },
  };
}
