/** `window.worldroom.snapshot()`: a copy of what the page shows, for tests and scripts. */

import type { Viewer } from "./viewer";

export function snapshotOf(viewer: Viewer) {
  const { status, host, me, room, world, picture, follower } = viewer;
  const { player, hand, replica, offer } = world;
  return {
    status: status.code,
    host: host?.userId ?? null,
    standby: follower?.standby?.userId ?? null,
    room_id: me?.roomId ?? null,
    scene: picture.scenery.url,
    entry_ms: follower?.entryMs ?? null,
    me: me && {
      user_id: me.userId,
      visit: me.visit,
      position: player.walker.feet.toArray(),
      grounded: player.walker.grounded,
      stance: player.stance,
      may_fly: replica.mayFly,
      heading: player.walker.heading,
      yaw: player.yaw,
      pitch: player.pitch,
      view: player.thirdPerson ? "third" : "first",
      camera: picture.stage.camera.position.toArray(),
      aimed: hand.aimed?.card.id ?? null,
      pointed: viewer.prompts.shownUsage?.thing.card.id ?? null,
      held: hand.held?.card.id ?? null,
      riding: player.walker.platform?.thing.card.id ?? null,
      offer: offer && {
        kind: offer.kind,
        url: offer.kind === "link" ? (offer.url?.href ?? null) : null,
      },
    },
    people: viewer.people.map(({ visit, userId, stance }) => {
      const figure = picture.crowd.figures.get(visit);
      return {
        visit,
        user_id: userId,
        name: room.displayName(userId),
        position: figure?.root.visible ? figure.root.position.toArray() : null,
        stance: visit === me?.visit ? player.stance : stance,
        avatar: figure?.state ?? null,
        figure: figure?.report ?? null,
      };
    }),
    cards: [...replica.things.values()].map((thing) => ({
      id: thing.card.id,
      position: hand.drawnPosition(thing).toArray(),
      holder: thing.card.holder,
      temporary: thing.card.temporary,
      solid: thing.card.solid,
      visual_hash: thing.card.look,
    })),
    voice: voiceOf(viewer),
    sounds: viewer.soundscape.report,
    scenery: picture.scenery.report,
    models: picture.cards.report,
    ...picture.cards.looks,
    viewfinders: picture.lenses.live,
    editor: viewer.building.report,
    still: viewer.still.report,
    drawing: picture.stage.usage,
  };
}

function voiceOf({ voice, voicePanel }: Viewer) {
  const { status } = voice;
  return {
    problem: status.problem?.code ?? null,
    microphone: voicePanel.microphone.state,
    advice: voicePanel.advice?.code ?? null,
    route: status.route,
    relay_protocol: status.relayProtocol,
    relay_only: voice.relayOnly,
    round_trip_ms: status.roundTripMs,
    loss: status.loss,
    arriving: status.arriving,
    sfu: status.sfu,
    sent: status.sent,
    received: status.received,
    may_stage: voice.mayStage,
    speaking: [...voice.speaking],
    slots: voice.placings.map(
      (placing) => placing && { visit: placing.visit, gain: placing.gain, stage: !placing.head },
    ),
  };
}
