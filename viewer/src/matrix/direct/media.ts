/** Uploads and authenticated downloads. */

import type { Login } from "../../login/login";
import { objectOrEmpty } from "../../wire/json";
import type { Download } from "../connection";
import { mxcParts, readBody } from "../downloads";
import { failureOf, Refused, Unreachable } from "./homeserver";

export async function download(login: Login, url: string, options: Download): Promise<ArrayBuffer> {
  const path = `/_matrix/client/v1/media/download/${mxcParts(url).join("/")}`;
  const response = await send(login, path, { signal: options.abort }).catch((error) => {
    const isMissing = error instanceof Refused && error.status === 404;
    throw isMissing ? new Error("the homeserver does not have it") : error;
  });
  return readBody(response, options);
}

/** Gives the file's `mxc://` URL. */
export async function upload(login: Login, file: Blob, name: string): Promise<string> {
  const tooLarge = (limit: string) =>
    new Error(
      `${name} is ${sizeOf(file.size)}, more than the homeserver takes${limit}. Make it smaller, or ask the operator to raise the upload limit`,
    );
  // Asked first, since a browser shows a refusal in mid-upload only as a broken connection.
  const config = await send(login, "/_matrix/client/v1/media/config", {}).then(jsonOf, () => null);
  const limit = config?.["m.upload.size"];
  if (typeof limit === "number" && file.size > limit) throw tooLarge(` (${sizeOf(limit)})`);
  const path = `/_matrix/media/v3/upload?${new URLSearchParams({ filename: name })}`;
  const headers = { "Content-Type": file.type || "application/octet-stream" };
  const response = await send(login, path, { method: "POST", headers, body: file }).catch(
    (error) => {
      throw error instanceof Refused && error.status === 413 ? tooLarge("") : error;
    },
  );
  const url = (await jsonOf(response)).content_uri;
  if (typeof url !== "string") throw new Error("the homeserver gave the file no address");
  return url;
}

async function send(login: Login, path: string, init: RequestInit): Promise<Response> {
  const response = await login.fetch(path, init).catch(() => {
    init.signal?.throwIfAborted();
    throw new Unreachable("the homeserver cannot be reached");
  });
  if (!response.ok) throw failureOf(response.status, await jsonOf(response));
  return response;
}

async function jsonOf(response: Response) {
  return objectOrEmpty(await response.json().catch(() => null));
}

function sizeOf(bytes: number): string {
  return bytes >= 2 ** 20
    ? `${(bytes / 2 ** 20).toFixed(1)} MiB`
    : `${Math.ceil(bytes / 1024)} KiB`;
}
