/** Joins as Third Room does: the room's first call, or a new one, with a data channel. */

import olmScript from "@matrix-org/olm/olm.js?url";
import olmWasm from "@matrix-org/olm/olm.wasm?url";
import {
  Client,
  FeatureFlag,
  FeatureSet,
  LocalMedia,
  Platform,
} from "@thirdroom/hydrogen-view-sdk";

const pause = () => new Promise((resolve) => setTimeout(resolve, 50));

export async function join(login, roomId, microphone) {
  const assetPaths = { olm: { wasm: olmWasm, wasmBundle: olmScript } };
  const platform = new Platform({ container: document.body, assetPaths, config: {} });
  const client = new Client(platform, new FeatureSet(FeatureFlag.Calls));
  const starting = client.startWithAuthData(login);
  while (client.loadStatus.get() !== "Ready") {
    if (client.loadError) throw client.loadError;
    client.accountSetup?.finish();
    await pause();
  }
  await starting;
  const { callHandler } = client.session;
  await callHandler.loadCalls("m.room");
  const known = [...callHandler.calls.values()].find((each) => each.roomId === roomId);
  const call = known ?? (await callHandler.createCall(roomId, "m.voice", "World Call", "m.room"));
  const media = (stream) =>
    (stream ? new LocalMedia().withUserMedia(stream) : new LocalMedia()).withDataChannel({});
  await call.join(media(microphone));
  return {
    leave: () => call.leave(),
    unmute: (stream) => call.setMedia(media(stream)),
    peers: () =>
      [...call.members.values()]
        .filter((member) => member.isConnected)
        .map(({ userId, remoteMedia, dataChannel }) => ({
          userId,
          stream: remoteMedia?.userMedia,
          channel: dataChannel,
        })),
  };
}
