/** Hands jobs to one worker. It is ended when idle, since a worker's heap never shrinks. */

import type { Jobs, Order, Reply } from "./jobs";

/** Outlasts the gaps between the jobs of one file. */
const IDLE_MS = 1000;

/** No fault of the file's, so it is worth another try. */
export class DecoderUnavailable extends Error {}

type Answer<Name extends keyof Jobs> = Awaited<ReturnType<Jobs[Name]>>["answer"];

/** Each is called with null if the worker fails. */
const waiting = new Map<number, (reply: Reply | null) => void>();
let worker: Worker | null = null;
let idle: ReturnType<typeof setTimeout> | undefined;
let orders = 0;

/** What is given is copied, with the whole buffer of any view. With no worker, the page does it. */
export async function inWorker<Name extends keyof Jobs>(
  name: Name,
  ...given: Parameters<Jobs[Name]>
): Promise<Answer<Name>> {
  const reply = await ask({ id: orders++, name, given }).catch(() => null);
  if (reply && "problem" in reply) throw new Error(reply.problem);
  if (reply) return reply.answer as Answer<Name>;
  const { run } = await import("./jobs").catch(() => {
    throw new DecoderUnavailable("a part of the viewer could not be fetched");
  });
  return (await run({ name, given })).answer as Answer<Name>;
}

async function ask(order: Order): Promise<Reply | null> {
  clearTimeout(idle);
  worker ??= start();
  worker.postMessage(order);
  return new Promise((settle) => waiting.set(order.id, settle));
}

function start(): Worker {
  const started = new Worker(new URL("./jobs.worker.ts", import.meta.url), { type: "module" });
  started.onmessage = ({ data }: MessageEvent<Reply>) => {
    waiting.get(data.id)?.(data);
    waiting.delete(data.id);
    if (waiting.size === 0) idle = setTimeout(stop, IDLE_MS);
  };
  started.onmessageerror = stop;
  started.onerror = (event) => {
    event.preventDefault();
    stop();
  };
  return started;
}

function stop(): void {
  worker?.terminate();
  worker = null;
  for (const settle of waiting.values()) settle(null);
  waiting.clear();
}
