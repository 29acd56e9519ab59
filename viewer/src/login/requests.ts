/** Small JSON requests, with each failure in words that are fit to show. */

import { readBody } from "../matrix/downloads";
import { type Json, objectOrEmpty } from "../wire/json";

export const TIMEOUT_MS = 20_000;
const MAX_ANSWER_BYTES = 2 ** 20;

/** The server answered, and said no. */
export class Refusal extends Error {
  constructor(
    message: string,
    readonly status: number,
    readonly body: Json = {},
  ) {
    super(message);
  }
}

export interface Question {
  /** Makes it a POST. */
  body?: Json;
  token?: string;
  timeoutMs?: number;
}

/** An answer that is no JSON object comes as an empty one. */
export async function ask(url: string, question: Question = {}): Promise<Json> {
  const { body, token, timeoutMs = TIMEOUT_MS } = question;
  const abort = AbortSignal.timeout(timeoutMs);
  const { host } = new URL(url);
  let response: Response;
  let bytes: ArrayBuffer;
  try {
    response = await fetch(url, {
      method: body ? "POST" : "GET",
      body: body && JSON.stringify(body),
      headers: {
        ...(body && { "Content-Type": "application/json" }),
        ...(token && { Authorization: `Bearer ${token}` }),
      },
      credentials: "omit",
      signal: abort,
    });
    bytes = await readBody(response, { maxBytes: MAX_ANSWER_BYTES, abort });
  } catch {
    throw new Error(`${host} did not answer. Check your connection, and try again.`);
  }
  const answer = parse(bytes);
  if (response.ok) return answer;
  throw new Refusal(refusalInWords(host, response, answer), response.status, answer);
}

function parse(bytes: ArrayBuffer): Json {
  try {
    // The decoder drops a byte order mark.
    return objectOrEmpty(JSON.parse(new TextDecoder().decode(bytes)));
  } catch {
    return {};
  }
}

function refusalInWords(host: string, { status, headers }: Response, answer: Json): string {
  if (status === 429) {
    const seconds = Number(headers.get("Retry-After")) || Number(answer.retry_after_ms) / 1000;
    return `Too many tries for ${host}. Try again in ${timeInWords(seconds)}.`;
  }
  if (status >= 500) return `${host} is in trouble (error ${status}). Try again in a while.`;
  const reason = typeof answer.error === "string" ? answer.error.slice(0, 200) : `error ${status}`;
  return `${host} refused: ${reason}`;
}

function timeInWords(seconds: number): string {
  if (!(seconds > 0)) return "a few minutes";
  if (seconds > 90) return `${Math.ceil(seconds / 60)} minutes`;
  return `${Math.max(2, Math.ceil(seconds))} seconds`;
}
