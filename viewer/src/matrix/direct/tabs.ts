/**
 * Chooses the one tab, the holder, that does a job for all. The others hear its reports and may
 * ask it questions. A question that a holder leaves unanswered goes to the next, so it may be
 * carried out twice.
 */

import { reasonOf } from "../../errors";
import { randomId } from "../../ids";

const PING_MS = 1000;
/** Counted, not timed, so that a tab that was asleep itself does not blame the holder. */
const MAX_UNANSWERED_PINGS = 5;
const ANSWER_TIMEOUT_MS = 120_000;
/** Further questions fail at once. */
const MAX_QUESTIONS = 256;

export interface Duty<Report, Question> {
  /** For a tab that has just come. Hearing it again must do no harm. */
  readonly standing: Report;
  answer(question: Question): Promise<unknown>;
}

export interface Job<Report, Question> {
  /** This tab is the holder until `ended`. */
  hold(tell: (report: Report) => void, ended: AbortSignal): Duty<Report, Question>;
  /** A tab that is stopped or hangs misses some. */
  hear(report: Report): void;
}

type Note<Report, Question> =
  | { type: "ping" }
  /** `term` names one tab's time as holder. */
  | { type: "report"; term: string; report: Report }
  | { type: "question"; id: string; question: Question }
  | { type: "answer"; id: string; value?: unknown; error?: string };

interface Asked<Question> {
  question: Question;
  settle(answer: { value?: unknown; error?: string }): void;
}

export class Tabs<Report, Question> {
  private channel: BroadcastChannel | null = null;
  private pinger: ReturnType<typeof setInterval> | undefined;
  /** Aborting it gives up the lock, or the place in its queue. */
  private claim = new AbortController();
  private duty: Duty<Report, Question> | null = null;
  private term = "";
  private unanswered = 0;
  private closed = false;
  private readonly asked = new Map<string, Asked<Question>>();

  constructor(
    private readonly name: string,
    private readonly job: Job<Report, Question>,
    private readonly locks: LockManager,
  ) {}

  start(): void {
    if (this.channel || this.closed) return;
    this.channel = new BroadcastChannel(this.name);
    this.channel.onmessage = ({ data }) => this.receive(data);
    this.pinger = setInterval(() => this.ping(), PING_MS);
    this.unanswered = 0;
    this.ping();
    this.queueUp();
  }

  /** Until the next `start`. */
  stop(): void {
    this.claim.abort();
    clearInterval(this.pinger);
    this.channel?.close();
    this.channel = null;
  }

  /** For good. Questions fail with `why`. */
  close(why: string): void {
    this.closed = true;
    this.stop();
    for (const { settle } of this.asked.values()) settle({ error: why });
  }

  ask(question: Question): Promise<unknown> {
    return new Promise((resolve, reject) => {
      if (this.closed) throw new Error("your login has ended");
      if (this.asked.size >= MAX_QUESTIONS) throw new Error("the homeserver is not keeping up");
      const id = randomId();
      const timer = setTimeout(() => settle({ error: "it took too long" }), ANSWER_TIMEOUT_MS);
      const settle: Asked<Question>["settle"] = ({ value, error }) => {
        clearTimeout(timer);
        this.asked.delete(id);
        if (error === undefined) resolve(value);
        else reject(new Error(error));
      };
      this.asked.set(id, { question, settle });
      if (this.term) this.tellAll({ type: "question", id, question });
    });
  }

  private ping(): void {
    if (this.duty) return;
    if (this.unanswered++ >= MAX_UNANSWERED_PINGS) this.seize();
    else this.send({ type: "ping" });
  }

  private queueUp(): void {
    const claim = this.newClaim();
    this.request({ signal: claim.signal }, claim);
  }

  private seize(): void {
    const claim = this.newClaim();
    this.unanswered = 0;
    this.request({ steal: true }, claim);
  }

  private newClaim(): AbortController {
    this.claim.abort();
    this.claim = new AbortController();
    return this.claim;
  }

  private request(options: LockOptions, claim: AbortController): void {
    let held = false;
    const whileHeld = () =>
      new Promise((release) => {
        if (claim.signal.aborted) return release(null);
        held = true;
        claim.signal.addEventListener("abort", release);
        this.hold(claim.signal);
      });
    this.locks.request(this.name, options, whileHeld).catch(() => {
      if (held && !claim.signal.aborted) this.queueUp(); // another tab has seized it
    });
  }

  private hold(ended: AbortSignal): void {
    const term = randomId();
    const tell = (report: Report) => {
      if (!ended.aborted) this.tellAll({ type: "report", term, report });
    };
    ended.addEventListener("abort", () => {
      this.duty = null;
    });
    this.duty = this.job.hold(tell, ended);
    this.begin(term);
    tell(this.duty.standing);
  }

  private receive(note: Note<Report, Question>): void {
    const { duty } = this;
    switch (note.type) {
      case "ping":
        if (duty) this.send({ type: "report", term: this.term, report: duty.standing });
        break;
      case "report":
        this.hear(note.term, note.report);
        break;
      case "question":
        if (duty) this.answer(duty, note.id, note.question);
        break;
      case "answer":
        this.asked.get(note.id)?.settle(note);
        break;
    }
  }

  private hear(term: string, report: Report): void {
    this.unanswered = 0;
    this.job.hear(report);
    if (term !== this.term && !this.duty) this.begin(term);
  }

  private begin(term: string): void {
    this.term = term;
    for (const [id, { question }] of this.asked) this.tellAll({ type: "question", id, question });
  }

  private async answer(duty: Duty<Report, Question>, id: string, question: Question) {
    const outcome = await duty.answer(question).then(
      (value) => ({ value }),
      (error) => ({ error: reasonOf(error) }),
    );
    if (this.duty === duty) this.tellAll({ type: "answer", id, ...outcome });
  }

  private tellAll(note: Note<Report, Question>): void {
    this.send(note);
    this.receive(note);
  }

  private send(note: Note<Report, Question>): void {
    this.channel?.postMessage(note);
  }
}
