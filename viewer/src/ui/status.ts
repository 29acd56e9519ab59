/** The connection's state in words. */

import type { Progress } from "../drawing/scenery";
import type { Standing } from "../link/follower";
import type { Loss, MatrixConnection, WayOn } from "../matrix/connection";
import { PROTOCOL_VERSION } from "../wire/messages";
import { byId, setText } from "./dom";

const MAX_DETAIL_LENGTH = 400;

export interface Status {
  /** Stable, for scripts. */
  code: string;
  tone: "busy" | "good" | "waiting" | "bad";
  title: string;
  detail?: string;
  /** To be typed in a terminal. */
  command?: string;
  way?: WayOn;
  progress?: Progress;
  /** The world is in play, so the words keep to a corner. */
  aside?: boolean;
}

export interface Situation {
  loss: Loss | null;
  /** Null until the first visit starts. */
  roomId: string | null;
  joined: boolean;
  /** By the room's server ACL. */
  denied?: boolean;
  /** The room was upgraded, and the serving process may yet bring us to the new one. */
  moving: boolean;
  homeserverProblem: string | null;
  contextLost: boolean;
  sceneProgress: Progress | null;
  sceneFailure: string | null;
  /** Null before the search begins. */
  standing: Standing | null;
  hostName: string;
}

/** Who is reading, and what they could do. */
export interface Reader extends Pick<MatrixConnection, "kind" | "exit"> {
  isModerator: boolean;
  retryScene(): void;
}

const RELOAD: WayOn = { label: "Reload", go: () => location.reload() };

export const NO_TOKEN: Status = {
  code: "no-token",
  tone: "waiting",
  title: "Enter a world from your terminal",
  detail: "This page has no login of its own. This command opens one that uses yours:",
  command: "worldroom join ROOM",
};

export const NO_WEBGL: Status = {
  code: "no-webgl",
  tone: "bad",
  title: "This browser cannot draw 3D",
  detail:
    "The viewer needs WebGL 2. Turn on hardware acceleration and reload, or try another browser.",
  way: RELOAD,
};

/** A part of the page itself did not arrive, or could not start. */
export function pageFailed(reason: string): Status {
  const detail = `${sentence(reason)} Check your network, and reload.`;
  return bad("page-failed", "The page could not be loaded", detail);
}

export const CONNECTING: Status = { code: "connecting", tone: "busy", title: "Connecting…" };

const MOVING: Status = {
  code: "moving",
  tone: "busy",
  title: "This world is moving to a new room…",
  detail: "Its room was upgraded. You will follow as soon as you can join the new one.",
};

const DENIED: Status = {
  code: "removed",
  tone: "bad",
  title: "Your homeserver is shut out of this room",
  detail: "The room's server ACL does not allow it. Ask a room admin.",
};

/** The first thing that stands between the user and the world. */
export function describe(now: Situation, reader: Reader): Status {
  const { roomId, standing } = now;
  // Single quotes, because a shell expands the `!` of a room ID.
  const room = roomId && /^[\w!:.=+/[\]-]+$/.test(roomId) ? `'${roomId}'` : "ROOM";
  const inside = standing?.phase === "inside" || standing?.phase === "switching";
  if (now.moving) return { ...MOVING, aside: inside };
  // Before the loss of the serving process, which a removal brings about.
  if (now.denied) return DENIED;
  if (roomId !== null && !now.joined) return describeRemoval(reader, room);
  if (now.loss) return describeLoss(now.loss, reader, room);
  if (now.contextLost) {
    const detail = "Reload the page if it does not resume.";
    return bad("context-lost", "The browser stopped drawing", detail);
  }
  if (now.homeserverProblem !== null && !inside) {
    const detail = `${sentence(now.homeserverProblem)} Trying again.`;
    return bad("homeserver", "Trouble with your homeserver", detail);
  }
  if (now.sceneFailure !== null) return describeScene(now.sceneFailure, reader, room);
  if (now.sceneProgress) {
    const { sceneProgress: progress } = now;
    return { code: "loading", tone: "busy", title: "Loading the scene…", progress };
  }
  return standing ? describeStanding(standing, now, reader, room) : CONNECTING;
}

function describeRemoval({ kind, exit }: Reader, room: string): Status {
  const why = "You left it, or a moderator removed you.";
  const status = bad("removed", "You are no longer in this room", why);
  if (kind === "direct") return { ...status, way: exit ?? RELOAD };
  if (kind === "widget") return status;
  if (kind === "guest") {
    const detail = "Your link was revoked, or a moderator removed you. Ask for a new link.";
    return bad("removed", "Your visit has ended", detail);
  }
  return fromTerminal(status, `${why} If you may come back, run:`, `worldroom join ${room}`);
}

function describeLoss(loss: Loss, { kind }: Reader, room: string): Status {
  if (typeof loss === "object") return { ...loss, way: loss.way ?? RELOAD, tone: "bad" };
  const command = `worldroom join ${room}`;
  if (loss === "refused") {
    const why = "Its link is out of date, or too many tabs are open.";
    const status = bad("refused", "worldroom did not let this page in", why);
    if (kind !== "served") return status;
    return fromTerminal(status, `${why} For a new link, run:`, command);
  }
  const status = bad("server-gone", "The connection was lost", "Check your network. Trying again.");
  if (kind !== "served") return status;
  const detail = "The command that opened this page is no longer answering. Run it again, or:";
  return fromTerminal({ ...status, title: "worldroom has stopped" }, detail, command);
}

/** With no button: a page whose serving process has gone would not load again. */
function fromTerminal({ code, tone, title }: Status, detail: string, command: string): Status {
  return { code, tone, title, detail, command };
}

function describeScene(failure: string, reader: Reader, room: string): Status {
  const way = { label: "Try again", go: reader.retryScene };
  const words = `${sentence(failure)} A moderator can replace it`;
  const status = { ...bad("scene-failed", "The scene could not be loaded", `${words}.`), way };
  if (reader.kind !== "served" && !reader.isModerator) return status;
  return { ...status, detail: `${words}:`, command: `worldroom set-scene ${room} FILE` };
}

function describeNoHost({ kind }: Reader, room: string): Status {
  const [title, detail] = [
    "Nobody is hosting this world yet",
    "You will enter as soon as someone does.",
  ];
  const status: Status = { code: "no-host", tone: "waiting", title, detail };
  if (kind === "guest") return status;
  const how =
    kind === "served" ? "To host it yourself, run:" : "Whoever has worldroom installed can run:";
  return { ...status, detail: `${detail} ${how}`, command: `worldroom host ${room}` };
}

function describeStanding(
  standing: Standing,
  now: Situation,
  reader: Reader,
  room: string,
): Status {
  switch (standing.phase) {
    case "searching":
      return { code: "searching", tone: "busy", title: "Looking for the host…" };
    case "calling":
      return { code: "calling", tone: "busy", title: `Calling ${now.hostName}…` };
    case "no-host":
      return describeNoHost(reader, room);
    case "trouble":
      return describeTrouble(standing.code, standing.message);
    case "switching":
      return { code: "switching", tone: "busy", title: "Changing hosts…", aside: true };
    case "inside": {
      if (now.homeserverProblem === null)
        return { code: "inside", tone: "good", title: "Connected", aside: true };
      const detail = `Chat has to wait for your homeserver: ${sentence(now.homeserverProblem)}`;
      return { code: "inside", tone: "waiting", title: "Connected", detail, aside: true };
    }
  }
}

function describeTrouble(code: string, message: string): Status {
  const why = sentence(message);
  switch (code) {
    case "version":
      return bad(
        code,
        "The host speaks another protocol version",
        `This page speaks version ${PROTOCOL_VERSION}. Update worldroom here or on the host, whichever is older.`,
      );
    case "full":
      return bad(code, "This world is full", `${why} Trying again.`);
    case "denied":
      return DENIED;
    case "not_member":
      return bad("not-member", "The host has not seen you join the room", "Trying again.");
    case "unreachable":
      return bad(
        code,
        "The host cannot be reached",
        `${why} Trying again. Between networks the homeserver may need a TURN server, and where UDP is blocked, TURN over TCP is needed.`,
      );
    default:
      return bad("protocol", "The link to the host broke down", `${why} Trying again.`);
  }
}

function bad(code: string, title: string, detail: string): Status {
  return { code, tone: "bad", title, detail: detail.trim(), way: RELOAD };
}

export function sentence(words: string): string {
  const text = words.trim().slice(0, MAX_DETAIL_LENGTH);
  if (!text) return "";
  return text.charAt(0).toUpperCase() + text.slice(1) + (/[.!?]$/.test(text) ? "" : ".");
}

/** A card in the middle of the page, which shrinks to a corner once inside. */
export function showStatus(status: Status): void {
  const { code, tone, title, detail, command, way, progress, aside } = status;
  document.body.classList.toggle("inside", aside === true);
  Object.assign(document.body.dataset, { status: code, tone });
  setText(byId("status-title"), title);
  setText(byId("status-detail"), detail ?? "");
  setText(byId("status-command"), command ?? "");
  const button = byId("status-way");
  setText(button, way?.label ?? "");
  button.hidden = !way;
  // A locked pointer could not reach it.
  if (way && !aside && document.pointerLockElement) document.exitPointerLock();
  button.onclick = way ? () => way.go() : null;

  const bar = byId<HTMLProgressElement>("progress");
  bar.hidden = !progress;
  if (progress?.total) bar.value = progress.done / progress.total;
  else bar.removeAttribute("value");
  const sizes = progress?.done ? [progress.done, progress.total ?? []].flat() : [];
  setText(
    byId("progress-bytes"),
    sizes.map((bytes) => `${(bytes / 1e6).toFixed(1)} MB`).join(" of "),
  );
}
