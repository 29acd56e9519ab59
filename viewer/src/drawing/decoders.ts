/** Draco, meshopt and KTX2 for the glTF loader. Each is fetched when a file first needs it. */

import { REVISION, type WebGLRenderer } from "three";
import type { DRACOLoader } from "three/addons/loaders/DRACOLoader.js";
import type { GLTFLoader } from "three/addons/loaders/GLTFLoader.js";
import type { KTX2Loader } from "three/addons/loaders/KTX2Loader.js";
import { DecoderUnavailable, inWorker } from "../work/worker";

const WORKERS = 2;

type Meshopt = typeof import("three/addons/libs/meshopt_decoder.module.js").MeshoptDecoder;
type MeshoptJob = Parameters<Meshopt["decodeGltfBufferAsync"]>;
type Fail = (error: unknown) => void;

/** Shared by all files that are being read, and ended after the last: a worker's heap never shrinks. */
let draco: Promise<DRACOLoader> | null = null;
let basis: Promise<KTX2Loader> | null = null;
let users = 0;
let formats: KTX2Loader["workerConfig"] | null = null;

/** Gives `loader` its decoders for as long as `read` runs. */
export async function withDecoders<T>(loader: GLTFLoader, read: () => Promise<T>): Promise<T> {
  // The loader passes over a texture that fails, but a missing decoder must fail the file.
  let unavailable: Fail = () => {};
  const failure = new Promise<never>((_, reject) => {
    unavailable = reject;
  });
  const need = <Decoder>(name: string, starting: Promise<Decoder>) =>
    starting.catch(() => {
      unavailable(new DecoderUnavailable(`the viewer's ${name} decoder could not be fetched`));
      return failure;
    });

  loader.setMeshoptDecoder({
    supported: true,
    decodeGltfBufferAsync: (...[count, size, view, ...how]: MeshoptJob) =>
      inWorker("meshopt", count, size, view.slice(), ...how).catch((error) => {
        if (error instanceof DecoderUnavailable) unavailable(error);
        throw error;
      }),
  } as Meshopt);
  loader.setDRACOLoader({
    preload() {},
    decodeDracoFile: (...job: [unknown, unknown, unknown, unknown, unknown, Fail]) =>
      withWorkers(async () => {
        draco ??= startDraco();
        const decoder = await need("Draco", draco);
        await Reflect.get(decoder, "decodeDracoFile").apply(decoder, job);
      }).catch(job[5]),
  } as unknown as DRACOLoader);
  loader.setKTX2Loader({
    // With `load` alone, each texture gets its own copy of the bytes for a worker to take.
    load: (url: string, done: (texture: unknown) => void, _: unknown, fail: Fail) =>
      withWorkers(async () => {
        basis ??= startBasis();
        return (await need("KTX2", basis)).loadAsync(loader.manager.resolveURL(url));
      }).then(done, fail),
  } as unknown as KTX2Loader);
  return withWorkers(() => Promise.race([failure, read()]));
}

/** A file's jobs count too, since they go on after it has failed. */
async function withWorkers<T>(work: () => Promise<T>): Promise<T> {
  users++;
  try {
    return await work();
  } finally {
    if (--users === 0) {
      const ignore = () => {};
      draco?.then((decoder) => decoder.dispose(), ignore);
      basis?.then((decoder) => decoder.workerPool.dispose(), ignore);
      draco = basis = null;
    }
  }
}

async function startDraco(): Promise<DRACOLoader> {
  const [{ DRACOLoader }, { script, wasm }] = await Promise.all([
    import("three/addons/loaders/DRACOLoader.js"),
    fetchDecoder("draco"),
  ]);
  return Object.assign(new DRACOLoader().setWorkerLimit(WORKERS), {
    decoderPending: Promise.resolve(),
    decoderConfig: { wasmBinary: wasm },
    workerSourceURL: script,
  });
}

async function startBasis(): Promise<KTX2Loader> {
  const [{ KTX2Loader }, { script, wasm }] = await Promise.all([
    import("three/addons/loaders/KTX2Loader.js"),
    fetchDecoder("basis"),
  ]);
  const decoder = new KTX2Loader().setWorkerLimit(WORKERS);
  formats ??= detectFormats(decoder);
  decoder.workerPool.setWorkerCreator(() => {
    const worker = new Worker(script);
    worker.postMessage({ type: "init", config: formats, transcoderBinary: wasm });
    return worker;
  });
  return Object.assign(decoder, { workerConfig: formats, transcoderPending: Promise.resolve() });
}

/** The compressed formats that this GPU takes, asked of a context made for the purpose. */
function detectFormats(decoder: KTX2Loader): KTX2Loader["workerConfig"] {
  const gl = document.createElement("canvas").getContext("webgl2");
  const get = (name: string) => gl?.getExtension(name);
  const extensions = { get, has: (name: string) => Boolean(get(name)) };
  decoder.detectSupport({ extensions } as unknown as WebGLRenderer);
  get("WEBGL_lose_context")?.loseContext();
  return decoder.workerConfig;
}

/** The script is fetched too, since the loaders wait for ever on a worker that never starts. */
async function fetchDecoder(name: string): Promise<{ script: string; wasm: ArrayBuffer }> {
  const stem = new URL(`decoders/${REVISION}/${name}`, document.baseURI);
  const bytesOf = async (url: string) => {
    const response = await fetch(url);
    if (!response.ok) throw new Error(response.statusText);
    return response.arrayBuffer();
  };
  const [wasm] = await Promise.all([bytesOf(`${stem}.wasm`), bytesOf(`${stem}.js`)]);
  return { script: `${stem}.js`, wasm };
}
