/** What the widget asks its client for. */

import { EventDirection, MatrixCapabilities, WidgetEventCapability } from "matrix-widget-api";
import { BOT_ADDRESS, GUEST_BAN, GUEST_LINK } from "../guests/ids";
import { ENCRYPTION, GIVEN_AVATAR, MEMBER, WORLD } from "../matrix/direct/state";
import { CLAIM, SPARE, WORLD_MEMBER } from "../matrix/room";

const { Send, Receive } = EventDirection;

export const CONFIG = "dev.worldroom.config";
export const STATE_TYPES = [
  ...["create", "name", "power_levels", "server_acl", "tombstone"].map((name) => `m.room.${name}`),
  ...[MEMBER, ENCRYPTION, WORLD, WORLD_MEMBER, CLAIM, BOT_ADDRESS, GUEST_LINK, GUEST_BAN],
  ...[CONFIG, GIVEN_AVATAR, SPARE, "dev.worldroom.checkpoint"],
];
const CALLS = ["m.call.candidates", "m.call.hangup"];
const SENT = ["dev.worldroom.probe", "m.call.invite", ...CALLS];
const HEARD = ["dev.worldroom.status", "m.call.answer", ...CALLS];

/** Without all of these there is no entering. */
export function needed(roomId: string): string[] {
  return [
    `org.matrix.msc2762.timeline:${roomId}`,
    MatrixCapabilities.MSC4039DownloadFile,
    ...STATE_TYPES.map((type) => WidgetEventCapability.forStateEvent(Receive, type).raw),
    ...SENT.map((type) => WidgetEventCapability.forToDeviceEvent(Send, type).raw),
    ...HEARD.map((type) => WidgetEventCapability.forToDeviceEvent(Receive, type).raw),
  ];
}

export const toPost = (msgtype: string) =>
  WidgetEventCapability.forRoomMessageEvent(Send, msgtype).raw;

export const toWrite = (type: string) => WidgetEventCapability.forStateEvent(Send, type).raw;

/** Asked for at the start too. The rest are asked for when first needed. */
export const WANTED = [
  MatrixCapabilities.MSC3846TurnServers,
  WidgetEventCapability.forRoomEvent(Receive, "m.room.message").raw,
  toPost("m.text"),
];
