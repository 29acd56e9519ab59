/** Commands that the host has yet to answer. They outlive a link, and keep their IDs. */

import type { Answer, Command, FollowerMessage } from "../wire/messages";

/** Further commands are refused here. */
const MAX_UNANSWERED = 128;

export class Commands {
  private readonly unanswered = new Map<number, [Command, (answer: Answer) => void]>();
  private nextId = 1;

  constructor(private readonly transmit: (message: FollowerMessage) => void) {}

  /** `answered` is called once, after the command's effect has reached the replica. */
  send(command: Command, answered: (answer: Answer) => void): void {
    const id = this.nextId++;
    if (this.unanswered.size >= MAX_UNANSWERED) {
      answered({ id, error: "The host is not keeping up.", lease: null });
      return;
    }
    this.unanswered.set(id, [command, answered]);
    this.transmit({ ...command, id });
  }

  /** As `send`. It never settles if the command is abandoned. */
  ask(command: Command): Promise<Answer> {
    return new Promise((resolve) => this.send(command, resolve));
  }

  resend(): void {
    for (const [id, [command]] of this.unanswered) this.transmit({ ...command, id });
  }

  /** Their `answered` is never called. */
  abandon(): void {
    this.unanswered.clear();
  }

  settle(answer: Answer): void {
    const [, answered] = this.unanswered.get(answer.id) ?? [];
    this.unanswered.delete(answer.id);
    answered?.(answer);
  }
}
