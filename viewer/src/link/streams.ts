/** The audio of one call: four streams down, one up, and what the browser has measured of them. */

import { type Counts, SLOTS } from "../wire/voice";

/** A source whose last packet was played longer ago than this has fallen silent. */
const PLAYING_MS = 80;

export interface Measures extends Counts {
  /** Packets from the host that never came. */
  lost: number;
  /** The share of our packets that the host last reported lost. */
  lossUp: number | null;
  route: "direct" | "relayed" | null;
  /** How we reach our TURN server, if we use one: `udp`, `tcp` or `tls`. */
  relayProtocol: string | null;
  roundTripMs: number | null;
}

/** One for all calls. Once it has failed, calls do without. */
let gate: Worker | "failed" | null = null;
/** Only the latest to ask is told of levels. */
let listeners = 0;
let hearLevel: (level: number) => void = () => {};

function startGate(failed: () => void): Worker {
  const worker = new Worker(new URL("./gate.worker.ts", import.meta.url), { type: "module" });
  worker.onerror = () => {
    gate = "failed";
    failed();
  };
  worker.onmessage = ({ data }) => {
    if (data.listener === listeners) hearLevel(data.level);
  };
  return worker;
}

/**
 * Keeps silence from being sent. After `muzzled`, only a new call can send a voice. `onLevel` is
 * called while someone speaks, in browsers that measure it.
 */
export function muffle(
  sender: RTCRtpSender,
  muzzled: () => void,
  onLevel?: (level: number) => void,
): void {
  if (!("RTCRtpScriptTransform" in globalThis)) return;
  gate ??= startGate(muzzled);
  if (gate === "failed") return;
  if (onLevel) hearLevel = onLevel;
  sender.transform = new RTCRtpScriptTransform(gate, onLevel && { listener: ++listeners });
}

export function preferOpus(transceiver: RTCRtpTransceiver): void {
  const opus = RTCRtpReceiver.getCapabilities("audio")?.codecs.filter(
    ({ mimeType }) => mimeType.toLowerCase() === "audio/opus",
  );
  transceiver.setCodecPreferences?.(opus ?? []);
}

export class Streams {
  /** By slot. */
  private readonly receivers: RTCRtpReceiver[];
  private readonly sender: RTCRtpSender;

  /** Before the offer is made. */
  constructor(
    private readonly connection: RTCPeerConnection,
    muzzled: () => void,
  ) {
    const first = connection.addTransceiver("audio", { direction: "sendrecv" });
    const others = Array.from({ length: SLOTS - 1 }, () =>
      connection.addTransceiver("audio", { direction: "recvonly" }),
    );
    for (const transceiver of [first, ...others]) preferOpus(transceiver);
    this.receivers = [first, ...others].map(({ receiver }) => receiver);
    this.sender = first.sender;
    muffle(this.sender, muzzled);
  }

  /** With the TURN servers of this call, and its policy. */
  get ice(): RTCConfiguration {
    const { iceServers = [], iceTransportPolicy = "all" } = this.connection.getConfiguration();
    return { iceServers, iceTransportPolicy };
  }

  track(slot: number): MediaStreamTrack | null {
    return this.receivers[slot]?.track ?? null;
  }

  /** The CSRC of what is leaving the slot's jitter buffer. */
  playing(slot: number): number | null {
    const [latest] = this.receivers[slot]?.getContributingSources() ?? [];
    const nowMs = performance.timeOrigin + performance.now();
    return latest && nowMs - latest.timestamp < PLAYING_MS ? latest.source : null;
  }

  send(track: MediaStreamTrack | null): void {
    // It fails only once the call has ended.
    this.sender.replaceTrack(track).catch(() => {});
  }

  measure(): Promise<Measures> {
    return measure(this.connection);
  }
}

export async function measure(connection: RTCPeerConnection): Promise<Measures> {
  const report = await connection.getStats();
  const all = [...(report as Map<string, Record<string, unknown>>).values()];
  const ofType = (type: string) => all.filter((entry) => entry.type === type);
  const total = (type: string, key: string) =>
    ofType(type).reduce((sum, entry) => sum + Number(entry[key] ?? 0), 0);
  const pairId = ofType("transport")[0]?.selectedCandidatePairId;
  const pair = ofType("candidate-pair").find(({ id, selected }) => id === pairId || selected);
  const [ours, theirs] = [pair?.localCandidateId, pair?.remoteCandidateId].map((wanted) =>
    all.find(({ id }) => id === wanted),
  );
  const relayed =
    ours?.relayProtocol || [ours, theirs].some((end) => end?.candidateType === "relay");
  const roundTripS = pair?.currentRoundTripTime;
  const lossUp = ofType("remote-inbound-rtp")[0]?.fractionLost;
  return {
    sent: total("outbound-rtp", "packetsSent"),
    received: total("inbound-rtp", "packetsReceived"),
    lost: total("inbound-rtp", "packetsLost"),
    lossUp: typeof lossUp === "number" ? lossUp : null,
    route: pair ? (relayed ? "relayed" : "direct") : null,
    relayProtocol: typeof ours?.relayProtocol === "string" ? ours.relayProtocol : null,
    roundTripMs: typeof roundTripS === "number" ? roundTripS * 1000 : null,
  };
}
