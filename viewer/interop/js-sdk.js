/** Joins the room's call as Element Call's mesh does. */

import { createClient } from "matrix-js-sdk";

const pause = () => new Promise((resolve) => setTimeout(resolve, 50));

export async function join({ homeserver, ...login }, roomId, microphone) {
  navigator.mediaDevices.getUserMedia = async () => microphone.clone();
  navigator.mediaDevices.enumerateDevices = async () => [{ kind: "audioinput", deviceId: "tone" }];
  const client = createClient({ baseUrl: homeserver, ...login, useE2eForGroupCall: false });
  await client.startClient();
  while (!client.isInitialSyncComplete() || !client.getGroupCallForRoom(roomId)) await pause();
  const call = client.getGroupCallForRoom(roomId);
  await call.enter();
  return {
    leave: () => call.leave(),
    peers: () =>
      call.userMediaFeeds
        .filter((feed) => !feed.isLocal())
        .map(({ userId, stream }) => ({ userId, stream })),
  };
}
