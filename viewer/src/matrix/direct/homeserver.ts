/** Requests to the homeserver through the SDK, with its failures put in words. */

import { ConnectionError, HTTPError, type MatrixClient, MatrixError } from "matrix-js-sdk";
import { randomId } from "../../ids";
import type { Login } from "../../login/login";
import { SILENT } from "../../login/silent";
import { isObject, type Json, objectOrEmpty } from "../../wire/json";
import type { StateEvent } from "../connection";
import { readStateEvents } from "./batch";
import { pause } from "./pause";

const TIMEOUT_MS = 60_000;
/** How long one request waits out rate limits, in all. */
const PATIENCE_MS = 15_000;
const UNSTATED_WAIT_MS = 2000;

/** The homeserver did not answer, failed or was too busy. Trying again may work. */
export class Unreachable extends Error {
  constructor(
    message: string,
    readonly status = 0,
  ) {
    super(message);
  }
}

export class LoggedOut extends Error {
  constructor() {
    super("your login has ended. Log in again");
  }
}

/** The homeserver answered with an error. The message is in its words. */
export class Refused extends Error {
  constructor(
    readonly status: number,
    words: string,
    readonly errcode: unknown,
  ) {
    super(words.slice(0, 300));
  }
}

export interface Options {
  query?: Record<string, string | string[] | undefined>;
  /** By default `/_matrix/client/v3`. */
  prefix?: string;
  timeoutMs?: number;
  abort?: AbortSignal;
}

type Method = Parameters<MatrixClient["http"]["authedRequest"]>[0];

export class Homeserver {
  readonly userId: string;
  readonly deviceId: string;
  /**
   * Never started: its own sync would load every room before the first signal, and could not be
   * handed from one tab to the next.
   */
  private readonly client: MatrixClient;

  constructor(readonly login: Login) {
    this.userId = login.userId;
    this.deviceId = login.deviceId;
    this.client = login.client({ disableVoip: true, logger: SILENT });
  }

  /** Throws `Unreachable`, `LoggedOut` or `Refused`. */
  async request<Answer = Json>(
    method: `${Method}`,
    path: string[],
    body?: Json,
    { query, prefix, timeoutMs = TIMEOUT_MS, abort }: Options = {},
  ): Promise<Answer> {
    const url = `/${path.map(encodeURIComponent).join("/")}`;
    const options = { prefix, localTimeoutMs: timeoutMs, abortSignal: abort };
    for (let waitedMs = 0; ; ) {
      try {
        return await this.client.http.authedRequest(method as Method, url, query, body, options);
      } catch (error) {
        if (!(error instanceof HTTPError && error.isRateLimitError())) throw inWords(error);
        const waitMs = askedWaitMs(error);
        waitedMs += waitMs;
        if (waitedMs > PATIENCE_MS) {
          const wait = `${Math.ceil(waitMs / 1000)} s`;
          throw new Unreachable(`the homeserver asks this account to slow down for ${wait}`);
        }
        await pause(waitMs, abort);
      }
    }
  }

  async readState(roomId: string): Promise<StateEvent[]> {
    return readStateEvents(await this.request("GET", ["rooms", roomId, "state"]));
  }

  /** The content of one state event, empty if there is none or we may not see it. */
  readEvent(roomId: string, type: string, key = ""): Promise<Json> {
    return this.readOrEmpty(["rooms", roomId, "state", type, key], [403, 404]);
  }

  async writeEvent(roomId: string, type: string, key: string, content: Json): Promise<void> {
    await this.request("PUT", ["rooms", roomId, "state", type, key], content);
  }

  readAccountData(type: string): Promise<Json> {
    return this.readOrEmpty(["user", this.userId, "account_data", type], [404]);
  }

  async writeAccountData(type: string, content: Json): Promise<void> {
    await this.request("PUT", ["user", this.userId, "account_data", type], content);
  }

  /** `messages` holds contents by user and device. */
  async sendToDevices(type: string, messages: Json): Promise<void> {
    await this.request("PUT", ["sendToDevice", type, randomId()], { messages });
  }

  private async readOrEmpty(path: string[], statuses: number[]): Promise<Json> {
    try {
      return objectOrEmpty(await this.request("GET", path));
    } catch (error) {
      if (error instanceof Refused && statuses.includes(error.status)) return {};
      throw error;
    }
  }
}

export function failureOf(status: number, body: unknown): Error {
  const { errcode, error } = isObject(body) ? body : ({} as Json);
  if (errcode === "M_UNKNOWN_TOKEN") return new LoggedOut();
  if (status === 429) return new Unreachable("the homeserver asks this account to slow down");
  if (status >= 500) return new Unreachable(`the homeserver failed with error ${status}`, status);
  const words = typeof error === "string" ? error : `refused with error ${status}`;
  return new Refused(status, words, errcode);
}

/** The SDK's own messages hold the request's URL. */
function inWords(error: unknown): Error {
  if (error instanceof HTTPError) {
    return failureOf(error.httpStatus ?? 500, error instanceof MatrixError ? error.data : null);
  }
  const how = error instanceof ConnectionError ? "cannot be reached" : "did not answer";
  return new Unreachable(`the homeserver ${how}`);
}

function askedWaitMs(error: HTTPError): number {
  try {
    return Math.max(error.getRetryAfterMs() ?? UNSTATED_WAIT_MS, 100);
  } catch {
    return UNSTATED_WAIT_MS;
  }
}
