/** Olm and Megolm, by the SDK's Rust crypto. Only the tab that syncs may open a device's keys. */

import {
  type DecryptedRoomEvent,
  DecryptedToDeviceEvent,
  DecryptionSettings,
  type Device,
  DeviceId,
  DeviceLists,
  EncryptionSettings,
  HistoryVisibility,
  initAsync,
  type KeysClaimRequest,
  OlmMachine,
  type OutgoingRequest,
  RequestType,
  RoomId,
  ToDeviceRequest,
  TrustRequirement,
  UserId,
} from "@matrix-org/matrix-sdk-crypto-wasm";
import { type Json, objectOrEmpty } from "../../wire/json";
import { eventsIn, type Message } from "./batch";
import { type Homeserver, Refused } from "./homeserver";
import { hasKeys, KEYS_LOST, storeName } from "./key-store";
import { oneAtATime } from "./one-at-a-time";
import { pause } from "./pause";
import { ENCRYPTION, MEGOLM, MEMBER, State } from "./state";

const LOOK_FOR_KEY_MS = 500;
const KEY_PATHS = new Map([
  [RequestType.KeysUpload, "upload"],
  [RequestType.KeysQuery, "query"],
  [RequestType.KeysClaim, "claim"],
]);
const VISIBILITIES = new Map([
  ["invited", HistoryVisibility.Invited],
  ["joined", HistoryVisibility.Joined],
  ["world_readable", HistoryVisibility.WorldReadable],
]);

export class Keys {
  /** The library allows only one exchange of keys at a time. */
  private readonly inTurn = oneAtATime();
  private flushQueued = false;

  private constructor(
    private readonly homeserver: Homeserver,
    private readonly machine: OlmMachine,
  ) {}

  /** Makes the keys if there are none. They are closed on `ended`, and every later use fails. */
  static async open(homeserver: Homeserver, ended: AbortSignal): Promise<Keys> {
    const [isLost] = await Promise.all([
      areLost(homeserver),
      initAsync().catch(() => {
        throw new Error("the code for encryption could not be loaded. Reload the page");
      }),
    ]);
    if (isLost) throw new Error(KEYS_LOST);
    ended.throwIfAborted();
    const [user, device] = [new UserId(homeserver.userId), new DeviceId(homeserver.deviceId)];
    const machine = await OlmMachine.initialize(user, device, storeName(homeserver));
    if (ended.aborted) machine.close();
    else ended.addEventListener("abort", () => machine.close());
    machine.roomKeyRequestsEnabled = false;
    // Nobody heard of changes to devices while no tab was open.
    await machine.markAllTrackedUsersAsDirty();
    return new Keys(homeserver, machine);
  }

  publish(): Promise<void> {
    return this.inTurn(() => this.flush());
  }

  /** Gives the to-device events that came by Olm, from the device that their content names. */
  async receive(sync: Json): Promise<Json[]> {
    const { changed, left } = objectOrEmpty(sync.device_lists);
    const fallbacks = sync.device_unused_fallback_key_types;
    const counts = objectOrEmpty(sync.device_one_time_keys_count) as Record<string, number>;
    const processed = await this.machine.receiveSyncChanges(
      JSON.stringify(eventsIn(sync.to_device).filter(isForKeys)),
      new DeviceLists(usersIn(changed), usersIn(left)),
      new Map(Object.entries(counts)),
      Array.isArray(fallbacks) ? new Set(fallbacks) : undefined,
    );
    this.flushSoon();
    const opened = processed.filter((event) => event instanceof DecryptedToDeviceEvent);
    const checked = await Promise.all(opened.map((event) => this.checked(event).catch(() => null)));
    return checked.filter((event) => event !== null);
  }

  /** `*` means each of that user's other devices that has keys. */
  async signal(userId: string, deviceId: string, type: string, content: Json): Promise<void> {
    const messages = await this.inTurn(async () => {
      await this.meet([userId]);
      const sealed: [string, Json][] = [];
      for (const device of await this.devicesOf(userId, deviceId)) {
        // It fails for a device that has run out of one-time keys, which must not stop the rest.
        const text = await device.encryptToDeviceEvent(type, content).catch(() => null);
        if (text !== null) sealed.push([device.deviceId.toString(), JSON.parse(text)]);
      }
      return sealed;
    });
    if (messages.length === 0 && deviceId !== "*") throw new Error("that device has no keys");
    if (messages.length === 0) return;
    const byDevice = Object.fromEntries(messages);
    await this.homeserver.sendToDevices("m.room.encrypted", { [userId]: byDevice });
  }

  /** The members are read afresh each time, so that whoever has left gets no further key. */
  async encrypt(roomId: string, content: Json): Promise<Json> {
    const state = new State(await this.homeserver.readState(roomId));
    const readers = readersOf(state);
    return this.inTurn(async () => {
      await this.meet(readers);
      const room = new RoomId(roomId);
      const shares = await this.machine.shareRoomKey(room, usersIn(readers), settingsOf(state));
      for (const request of shares) await this.send(request);
      const text = JSON.stringify(content);
      return JSON.parse(await this.machine.encryptRoomEvent(room, "m.room.message", text));
    });
  }

  /** Waits that long for the key and its device, which a message can overtake between servers. */
  async decrypt(roomId: string, message: Message, waitMs: number): Promise<Json> {
    const settings = new DecryptionSettings(TrustRequirement.Untrusted);
    const opened = await this.machine
      .decryptRoomEvent(JSON.stringify(message), new RoomId(roomId), settings)
      .catch(() => null);
    if (opened && (await this.isFrom(message.sender, opened))) return JSON.parse(opened.event);
    if (waitMs <= 0) throw new Error("its key has not come");
    await pause(LOOK_FOR_KEY_MS);
    return this.decrypt(roomId, message, waitMs - LOOK_FOR_KEY_MS);
  }

  /** The library opens a message in anyone's name if it does not know whose key that is. */
  private async isFrom(sender: string, opened: DecryptedRoomEvent): Promise<boolean> {
    const madeTheKey = (device: Device) =>
      device.curve25519Key?.toBase64() === opened.senderCurve25519Key &&
      device.ed25519Key?.toBase64() === opened.senderClaimedEd25519Key;
    const devices = await this.machine.getUserDevices(new UserId(sender));
    if (devices.devices().some(madeTheKey)) return true;
    await this.machine.updateTrackedUsers(usersIn([sender]));
    this.flushSoon();
    return false;
  }

  /** The library knows a device only if it has signed its own keys, and they have not changed. */
  private async checked({ rawEvent, encryptionInfo }: DecryptedToDeviceEvent) {
    const event: Json = JSON.parse(rawEvent);
    const { sender, senderCurve25519Key } = encryptionInfo;
    const named = objectOrEmpty(event.content).device_id;
    if (typeof named !== "string" || event.sender !== sender.toString()) return null;
    const device = await this.machine.getDevice(sender, new DeviceId(named));
    return device?.curve25519Key?.toBase64() === senderCurve25519Key ? event : null;
  }

  /** Learns of those users' devices, and opens an Olm session with each that has none. */
  private async meet(userIds: string[]): Promise<void> {
    await this.machine.updateTrackedUsers(usersIn(userIds));
    await this.flush();
    const claim = await this.machine.getMissingSessions(usersIn(userIds));
    if (claim) await this.send(claim);
  }

  private async devicesOf(userId: string, deviceId: string): Promise<Device[]> {
    const devices = (await this.machine.getUserDevices(new UserId(userId))).devices();
    const own = userId === this.homeserver.userId ? this.homeserver.deviceId : null;
    return devices.filter((device) => {
      const id = device.deviceId.toString();
      return id !== own && [id, "*"].includes(deviceId);
    });
  }

  private flushSoon(): void {
    if (this.flushQueued) return;
    this.flushQueued = true;
    const flushing = this.inTurn(() => {
      this.flushQueued = false;
      return this.flush();
    });
    flushing.catch(() => {}); // what fails now is offered again after the next sync
  }

  /** The device can go on after a refusal, unless it is one of its own lasting keys. */
  private async flush(): Promise<void> {
    for (const request of await this.machine.outgoingRequests()) {
      await this.send(request).catch((error) => {
        const isVital =
          request.type === RequestType.KeysUpload && JSON.parse(request.body).device_keys;
        if (isVital || !(error instanceof Refused)) throw error;
      });
    }
  }

  /** Other kinds belong to verification and backups, in which this device takes no part. */
  private async send(request: OutgoingRequest | KeysClaimRequest): Promise<void> {
    const { homeserver } = this;
    const [body, path] = [JSON.parse(request.body), KEY_PATHS.get(request.type)];
    let answer: Json = {};
    if (path) answer = await homeserver.request("POST", ["keys", path], body);
    else if (request instanceof ToDeviceRequest) {
      await homeserver.request("PUT", ["sendToDevice", request.event_type, request.txn_id], body);
    } else return;
    await this.machine.markRequestAsSent(request.id ?? "", request.type, JSON.stringify(answer));
  }
}

/** A browser may clear its databases and leave the login. */
async function areLost(homeserver: Homeserver): Promise<boolean> {
  if (await hasKeys(homeserver)) return false;
  const { userId, deviceId } = homeserver;
  const query = { device_keys: { [userId]: [deviceId] } };
  const { device_keys: known } = await homeserver.request("POST", ["keys", "query"], query);
  return objectOrEmpty(objectOrEmpty(objectOrEmpty(known)[userId])[deviceId]).keys !== undefined;
}

function isForKeys({ type }: Json): boolean {
  return type === "m.room.encrypted";
}

/** Old rooms hold user IDs that the library refuses. */
function usersIn(userIds: unknown): UserId[] {
  return (Array.isArray(userIds) ? userIds : []).flatMap((userId) => {
    try {
      return new UserId(String(userId));
    } catch {
      return [];
    }
  });
}

function visibilityOf(state: State): HistoryVisibility {
  const name = state.text("m.room.history_visibility", "history_visibility");
  return VISIBILITIES.get(name) ?? HistoryVisibility.Shared;
}

function readersOf(state: State): string[] {
  const reading = visibilityOf(state) === HistoryVisibility.Joined ? ["join"] : ["join", "invite"];
  return state.all
    .filter(({ type, content }) => type === MEMBER && reading.includes(String(content.membership)))
    .map((event) => event.state_key);
}

function settingsOf(state: State): EncryptionSettings {
  const { algorithm = MEGOLM, ...periods } = state.content(ENCRYPTION);
  if (algorithm !== MEGOLM) throw new Error("this room is encrypted in a way that is unknown here");
  const settings = new EncryptionSettings();
  settings.historyVisibility = visibilityOf(state);
  const [ms, messages] = [periods.rotation_period_ms, periods.rotation_period_msgs];
  if (isCount(ms)) settings.rotationPeriod = BigInt(ms) * 1000n;
  if (isCount(messages)) settings.rotationPeriodMessages = BigInt(messages);
  return settings;
}

function isCount(value: unknown): value is number {
  return Number.isSafeInteger(value) && Number(value) > 0;
}
