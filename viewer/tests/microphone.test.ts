import assert from "node:assert/strict";
import { test } from "node:test";
import { setImmediate as settled } from "node:timers/promises";
import type { VoiceStatus } from "../src/audio/health";
import { Microphone } from "../src/audio/microphone";
import {
  advise,
  describeLink,
  loudnessOf,
  Reminder,
  type VoiceSituation,
} from "../src/ui/voice-words";

class Track {
  readyState = "live";
  onended: (() => void) | null = null;

  stop(): void {
    this.readyState = "ended";
  }
}

/** A browser whose user answers each request when the test says so. */
function desk({ secure = true } = {}) {
  const asked: { audio: MediaTrackConstraints; allow(): Track; refuse(error: Error): void }[] = [];
  const heard = { track: null as unknown, trouble: null as string | null };
  const getUserMedia = ({ audio }: MediaStreamConstraints) =>
    new Promise<MediaStream>((resolve, refuse) => {
      const track = new Track();
      const allow = () => {
        resolve({ getAudioTracks: () => [track], getTracks: () => [track] } as never);
        return track;
      };
      asked.push({ audio: audio as MediaTrackConstraints, allow, refuse });
    });
  const microphone = new Microphone(secure ? { getUserMedia } : undefined, {
    opened: () => {},
    send: (track) => Object.assign(heard, { track }),
    trouble: (trouble) => Object.assign(heard, { trouble }),
  });
  const allow = async (at = -1) => {
    const track = asked.at(at)?.allow();
    assert.ok(track);
    await settled();
    return track;
  };
  const refuse = async (name: string, message = "") => {
    asked.at(-1)?.refuse(new DOMException(message, name));
    await settled();
  };
  return { microphone, asked, heard, allow, refuse };
}

test("each way in which a microphone fails has its own advice, and leaves one muted", async () => {
  const failures = [
    ["NotAllowedError", "Permission denied", /site's settings/],
    ["NotAllowedError", "Permission denied by system", /privacy settings/],
    ["NotFoundError", "", /Plug one in/],
    ["NotReadableError", "", /other program/],
    ["OddError", "gremlins", /gremlins/],
  ] as const;
  const { microphone, heard, allow, refuse } = desk();
  for (const [name, message, advice] of failures) {
    microphone.toggle();
    await refuse(name, message);
    assert.match(heard.trouble ?? "", advice);
    assert.deepEqual([microphone.state, heard.track], ["muted", null]);
  }
  microphone.toggle();
  const track = await allow();
  assert.deepEqual(heard, { track, trouble: null });
});

test("an insecure page says how to get a microphone", () => {
  const { microphone, heard } = desk({ secure: false });
  microphone.toggle();
  assert.match(heard.trouble ?? "", /https/);
  assert.equal(microphone.state, "muted");
});

test("a key let go while the browser asks does not unmute", async () => {
  const { microphone, asked, heard, allow } = desk();
  for (const held of [true, false, true, false]) microphone.push(held);
  const track = await allow();
  assert.deepEqual([microphone.state, heard.track], ["muted", null]);
  microphone.push(true);
  assert.deepEqual([asked.length, heard.track], [1, track]);
});

test("a microphone that is granted after its release is stopped", async () => {
  const { microphone, heard, allow } = desk();
  microphone.toggle();
  microphone.release();
  assert.equal((await allow()).readyState, "ended");
  assert.deepEqual([microphone.track, heard.track], [null, null]);
});

test("of quick choices the last one counts, whichever is answered first", async () => {
  const { microphone, asked, heard, allow } = desk();
  microphone.choose("a");
  assert.equal(asked.length, 0);
  microphone.toggle();
  const a = await allow();
  microphone.choose("b");
  microphone.choose("c");
  const [c, b] = [await allow(2), await allow(1)];
  assert.deepEqual([a.readyState, b.readyState, c.readyState], ["ended", "ended", "live"]);
  assert.equal(heard.track, c);
  assert.deepEqual(asked[2]?.audio.deviceId, { exact: "c" });
});

test("the default microphone stands in for a chosen one only at the next unmute", async () => {
  const { microphone, asked, heard, refuse } = desk();
  microphone.choose("headset");
  microphone.toggle();
  await refuse("OverconstrainedError");
  assert.match(heard.trouble ?? "", /that you chose is missing/);
  assert.equal(asked.length, 1);
  microphone.toggle();
  assert.deepEqual([asked.length, asked[1]?.audio.deviceId], [2, undefined]);
});

test("speech into a muted microphone brings a reminder, and typing does not", () => {
  const remindedAt = (level: (ms: number) => number, muted = true) => {
    const reminder = new Reminder();
    const times = Array.from({ length: 200 }, (_, tick) => 50 * tick);
    return times.filter((ms) => reminder.hear(loudnessOf(level(ms)), muted, ms));
  };
  const speech = (ms: number) => (ms < 2000 && ms % 250 < 200 ? 0.08 : 0);
  const times = remindedAt(speech);
  assert.ok(Math.min(...times) < 1000 && Math.max(...times) < 5000 && times.length > 60);
  assert.deepEqual(remindedAt(speech, false), []);
  const typing = (ms: number) => (ms % 200 === 0 ? 0.2 : 0.002);
  assert.deepEqual(remindedAt(typing), []);
});

test("the advice is the first thing in the way of a conversation", () => {
  const now: VoiceSituation = {
    linked: true,
    problem: { code: "dead-up", message: "Calling it again." },
    trouble: "Plug one in.",
    microphone: "opening",
    silenced: true,
    speaksMuted: true,
    audience: () => "nobody",
  };
  const cures: Partial<VoiceSituation>[] = [
    {},
    { problem: null },
    { trouble: null },
    { microphone: "muted" },
    { microphone: "live" },
    { silenced: false, linked: false },
    { linked: true },
    { audience: () => "everyone" },
    { audience: () => "some" },
  ];
  assert.deepEqual(
    cures.map((cure) => advise(Object.assign(now, cure))?.code ?? "-").join(" "),
    "dead-up device opening muted silenced unlinked alone stage -",
  );
});

test("the link's line leaves out what is not known", () => {
  const line = (status: Partial<VoiceStatus>) =>
    describeLink({ roundTripMs: null, loss: null, ...status } as VoiceStatus);
  assert.equal(line({ route: null }), "");
  assert.equal(line({ route: "direct", roundTripMs: 0.2 }), "Direct · 1 ms\nNo voices");
  assert.equal(
    line({ route: "relayed", relayProtocol: "tcp", roundTripMs: 83.4, loss: 0.05, arriving: true }),
    "Relayed over TCP · 83 ms\nVoices arrive · 5% lost",
  );
});
