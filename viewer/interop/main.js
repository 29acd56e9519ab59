/** A page on which a test joins a group call with one of two SDKs. */

import { levels, play, tone } from "./sound.js";
import { Stock } from "./stock.js";

// Both SDKs fall back to a public STUN server, and would try every address of this machine.
const isLocal = (line) => !line.includes("candidate:") || line.includes(" 127.0.0.1 ");
/** A message may come before the loop below has noticed its channel. */
function keepEarly(channel) {
  const early = [];
  return Object.assign(channel, {
    early,
    binaryType: "arraybuffer",
    onmessage: (it) => early.push(it),
  });
}

const Native = window.RTCPeerConnection;
window.RTCPeerConnection = class extends Native {
  constructor(config) {
    super({ ...config, iceServers: [] });
    this.addEventListener("datachannel", ({ channel }) => keepEarly(channel));
  }
  createDataChannel(...given) {
    return keepEarly(super.createDataChannel(...given));
  }
  setConfiguration() {}
  async addIceCandidate(entry) {
    if (entry?.candidate && isLocal(entry.candidate)) await super.addIceCandidate(entry);
  }
  setRemoteDescription({ type, sdp }) {
    return super.setRemoteDescription({ type, sdp: sdp.split("\n").filter(isLocal).join("\n") });
  }
};

const SDKS = { hydrogen: () => import("./hydrogen.js"), jsSdk: () => import("./js-sdk.js") };

/** With no `hz` it has no microphone. Only with `at` does it speak Third Room's format. */
window.join = async ({ sdk, login, roomId, hz, at }) => {
  window.stock = at && new Stock(login.userId, at);
  window.tone = tone;
  const { join } = await SDKS[sdk]();
  window.call = await join(login, roomId, hz ? tone(hz) : null);
  setInterval(() => {
    for (const { userId, stream, channel } of window.call.peers()) {
      if (stream) play(userId, stream);
      if (channel?.readyState === "open") window.stock?.meet(userId, channel);
    }
  }, 50);
};

window.levels = levels;
