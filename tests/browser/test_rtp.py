"""What Chromium itself measures of our RTP and RTCP, with no viewer in between."""

import itertools

from webrtc.ends import open_end, opus_tone

from waiting import until
from worldroom.replication.voice.packets import VoicePacket

OFFER = """async () => {
  window.link = new RTCPeerConnection({ bundlePolicy: "max-bundle" });
  window.control = link.createDataChannel("control", { negotiated: true, id: 0 });
  const context = new AudioContext();
  const [tone, out] = [context.createOscillator(), context.createMediaStreamDestination()];
  tone.connect(out);
  tone.start();
  link.addTransceiver(out.stream.getAudioTracks()[0]);
  for (const _ of [1, 2, 3]) link.addTransceiver("audio", { direction: "recvonly" });
  window.players = link.getReceivers().map(({ track }) =>
    Object.assign(new Audio(), { srcObject: new MediaStream([track]), autoplay: true }));
  await link.setLocalDescription();
  return link.localDescription.sdp;
}"""
MEASURE = """async () => {
  const all = [...(await link.getStats()).values()];
  const sources = link.getReceivers()[2].getContributingSources().map(({ source }) => source);
  return { ...Object.groupBy(all, ({ type }) => type), sources };
}"""


async def test_chromium_gets_a_round_trip_true_loss_and_one_stream_across_speakers(browse, stack):
    host, page = await stack.enter_async_context(open_end()), (await browse("about:blank")).page
    await page.mouse.click(1, 1)
    accept = await host.answer(await page.evaluate(OFFER))
    await page.evaluate(
        "sdp => link.setRemoteDescription({type: 'answer', sdp})", accept.answer.sdp
    )
    await until(lambda: host.opened)
    tone, numbers, sent = opus_tone(1000, 50), itertools.count(), []

    async def all_is_reported():
        if (number := next(numbers)) not in (10, 11, 12):
            source = 1 + number // 25 % 2
            payload = tone[number % len(tone)]
            packet = VoicePacket(number, 960 * number, payload, 13, number % 25 == 0, source)
            host.board.send_voice(1, 2, packet)
            sent.append(packet)
        seen = await page.evaluate(MEASURE)
        timed = any("roundTripTime" in entry for entry in seen.get("remote-inbound-rtp", []))
        return timed and "remote-outbound-rtp" in seen and len(seen["sources"]) == 2 and seen

    seen = await until(all_is_reported)
    [up], [down], [said] = (
        seen[f"{way}-rtp"] for way in ("remote-inbound", "inbound", "remote-outbound")
    )
    assert 0 <= up["roundTripTime"] < 30 and up["packetsLost"] == 0
    assert down["packetsLost"] == 3 and down["totalAudioEnergy"] > 0
    assert said["ssrc"] == down["ssrc"] and 0 < said["packetsSent"] <= len(sent)
    assert said["bytesSent"] == sum(len(each.payload) for each in sent[: said["packetsSent"]])
    assert {slot for slot, _ in host.voice} == {0}
    assert min(packet.level for _, packet in host.voice) in range(2, 6)  # a full sine is at -3 dB
