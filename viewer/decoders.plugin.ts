/**
 * Puts three.js's Draco and Basis decoders into the build, each as a worker's script and its
 * WebAssembly. Left alone, three.js would make its workers from blobs, which inherit the page's
 * content security policy, and the page would have to allow `eval` for Basis.
 */

import { readFileSync } from "node:fs";
import { REVISION } from "three";
import { KTX2Loader } from "three/addons/loaders/KTX2Loader.js";
import type { Plugin } from "vite";

const ADDONS = "node_modules/three/examples/jsm";
const NOTICE = `These files come from three.js (MIT; see ../../licenses.md), and hold
Draco (https://github.com/google/draco), copyright The Draco Authors, and
Basis Universal (https://github.com/BinomialLLC/basis_universal), copyright Binomial LLC,
both under the Apache License 2.0 (https://www.apache.org/licenses/LICENSE-2.0).
`;

const read = (path: string) => readFileSync(`${ADDONS}/${path}`);

function dracoWorker(): string {
  const [worker] =
    /^function DRACOWorker\(\).*?^}/ms.exec(`${read("loaders/DRACOLoader.js")}`) ?? [];
  if (!worker) throw new Error("DRACOLoader.js no longer holds a function DRACOWorker.");
  return `${read("libs/draco/gltf/draco_wasm_wrapper.js")}\n(${worker})();\n`;
}

function basisWorker(): string {
  const statics = KTX2Loader as unknown as Record<string, unknown>;
  const parts = ["EngineFormat", "EngineType", "TranscoderFormat", "BasisFormat", "BasisWorker"];
  const lost = parts.find((name) => !statics[name]);
  if (lost) throw new Error(`KTX2Loader no longer has ${lost}.`);
  const tables = parts
    .slice(0, -1)
    .map((name) => `let _${name} = ${JSON.stringify(statics[name])};`);
  return [...tables, read("libs/basis/basis_transcoder.js"), `(${statics.BasisWorker})();\n`].join(
    "\n",
  );
}

export function decoders(): Plugin {
  return {
    name: "decoders",
    generateBundle(_, bundle) {
      // The copies that the loaders name for themselves are never fetched.
      for (const name of Object.keys(bundle)) {
        if (/^assets\/(draco_|basis_transcoder)/.test(name)) delete bundle[name];
      }
      const files = {
        "draco.js": dracoWorker(),
        "draco.wasm": read("libs/draco/gltf/draco_decoder.wasm"),
        "basis.js": basisWorker(),
        "basis.wasm": read("libs/basis/basis_transcoder.wasm"),
        "NOTICE.txt": NOTICE,
      };
      for (const [name, source] of Object.entries(files)) {
        this.emitFile({ type: "asset", fileName: `decoders/${REVISION}/${name}`, source });
      }
    },
  };
}
