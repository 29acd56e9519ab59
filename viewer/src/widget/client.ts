/** The Matrix client around the frame. The one module that reaches into matrix-widget-api. */

import {
  type IWidgetApiRequest,
  WidgetApi,
  WidgetApiFromWidgetAction,
  WidgetApiResponseError,
  WidgetApiToWidgetAction,
} from "matrix-widget-api";
import { oneAtATime } from "../matrix/direct/one-at-a-time";
import type { Json } from "../wire/json";

/** A scene's download is one request, and a user may take a while over a prompt. */
const ANSWER_TIMEOUT_S = 600;

export class Client {
  readonly api: WidgetApi;
  /** Null until the user has answered the client's prompt. */
  private approved: string[] | null = null;
  private readonly awaitingApproval: (() => void)[] = [];
  /** An answer does not say which prompt it is for, and two files at once need only one. */
  private readonly inTurn = oneAtATime();

  /** Must be made before the frame has loaded, which is when the client first speaks. */
  constructor(widgetId: string, capabilities: string[]) {
    // The library would listen to any window, such as another widget's.
    window.addEventListener("message", (event) => {
      if (event.source !== parent) event.stopImmediatePropagation();
    });
    this.api = new WidgetApi(widgetId, "*");
    // Its own sender also logs each message, with chat, files and TURN passwords.
    Object.assign(this.api.transport, {
      timeoutSeconds: ANSWER_TIMEOUT_S,
      sendInternal: (message: unknown) => parent.postMessage(message, "*"),
    });
    this.on(WidgetApiToWidgetAction.NotifyCapabilities, ({ approved }) => {
      this.approved = Array.isArray(approved) ? approved : [];
      for (const resolve of this.awaitingApproval.splice(0)) resolve();
    });
    this.api.requestCapabilities(capabilities);
    this.api.start();
  }

  /** Acknowledges each such request of the client's. */
  on(action: WidgetApiToWidgetAction, hear: (data: Json) => void): void {
    this.api.on(`action:${action}`, (event: CustomEvent<IWidgetApiRequest>) => {
      event.preventDefault();
      this.api.transport.reply(event.detail, {});
      hear(event.detail.data);
    });
  }

  /** Waits for the user's answer. */
  async allows(capabilities: string[]): Promise<boolean> {
    if (this.approved === null) await this.nextApproval();
    return capabilities.every((each) => this.approved?.includes(each));
  }

  /** Has the client ask its user for one more, which few will need. */
  async demand(capability: string): Promise<void> {
    if (await this.allows([capability])) return;
    await this.inTurn(() => this.prompt(capability));
    if (!(await this.allows([capability]))) {
      throw new Error("your Matrix client does not let this widget do that");
    }
  }

  /** Rejects in the homeserver's words, where the client passes those on. */
  async ask<T>(request: (api: WidgetApi) => Promise<T>): Promise<T> {
    try {
      return await request(this.api);
    } catch (error) {
      const cause = error instanceof WidgetApiResponseError && error.data.matrix_api_error;
      throw cause && typeof cause.response.error === "string"
        ? new Error(cause.response.error)
        : error;
    }
  }

  /** The library's own way would ask again for all that was ever refused. */
  private async prompt(capability: string): Promise<void> {
    if (await this.allows([capability])) return;
    const answered = this.nextApproval();
    const action = WidgetApiFromWidgetAction.MSC2974RenegotiateCapabilities;
    await this.ask((api) => api.transport.send(action, { capabilities: [capability] }));
    await answered;
  }

  private nextApproval(): Promise<void> {
    return new Promise((resolve) => this.awaitingApproval.push(resolve));
  }
}
