/** What every connection's download has in common. */

import { type Download, tooLarge, Unfit } from "./connection";

/** Neither part can be `..`, so a path that is made of them stays where it is put. */
const MXC = /^mxc:\/\/([A-Za-z0-9[][A-Za-z0-9.:\]-]*)\/([\w-]+)$/;

export function mxcParts(url: string): [server: string, mediaId: string] {
  const [, server, mediaId] = MXC.exec(url) ?? [];
  if (!server || !mediaId) throw new Unfit("its address is not an mxc:// URL");
  return [server, mediaId];
}

/** Reports progress, and stops reading at the limit. */
export function readBody(response: Response, options: Download): Promise<ArrayBuffer> {
  const total = Number(response.headers.get("Content-Length")) || null;
  let done = 0;
  let over = false;
  const counter = new TransformStream<Uint8Array, Uint8Array>({
    transform(chunk, output) {
      done += chunk.length;
      over = Math.max(done, total ?? 0) > options.maxBytes;
      if (over) return output.error();
      options.progress?.(done, total);
      output.enqueue(chunk);
    },
  });
  return new Response(response.body?.pipeThrough(counter)).arrayBuffer().catch(() => {
    throw over ? tooLarge(options.maxBytes) : new Error("the download broke off");
  });
}
