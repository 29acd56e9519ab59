import assert from "node:assert/strict";
import { test } from "node:test";
import { setImmediate as settle } from "node:timers/promises";
import { Mesh, PlaneGeometry, Vector3 } from "three";
import type { Link } from "../src/link/link";
import { Portals } from "../src/travel/portals";
import type { Json } from "../src/wire/json";
import { decodeMessage, type FollowerMessage } from "../src/wire/messages";
import { packPose, type Vec3 } from "../src/wire/poses";
import { plainMeaning } from "../src/world/meaning/meaning";
import { Photos } from "../src/world/photos";
import { World } from "../src/world/world";

const SCENE = "mxc://x/flat";
const ROOM = "#garden:x";
const VISIT = "mine";
const OPENING = { parent: "portal", shape: "box", body: "trigger", scale: [1.8, 1.9, 0.06] };
const at = (position: Vec3) => packPose(position, [0, 0, 0, 1]);
const entry = (entity: number, id: string, spec: Json, position: Vec3) => ({
  entity,
  pose: at(position),
  card: { id, spec, owner: "@any:x" },
});
const portal = (z: number, opening: Json = {}, room = ROOM) => [
  entry(2, "portal", { portal: room }, [0, 0, z]),
  entry(3, "opening", { ...OPENING, ...opening }, [0, 0.95, z]),
];
const camera = (shot: Json) => [entry(4, "camera", { camera: shot }, [0, 1.5, -1])];

/** A page on a flat floor, with the test as its host and its homeserver. */
function entered(create: Json[], links: string[] = []) {
  const keys = { forward: 0, right: 0, sprint: false, jump: false, crouch: false };
  const seen = {
    nowMs: 0,
    sent: [] as FollowerMessage[],
    notices: [] as string[],
    asked: [] as string[],
    travels: [] as string[],
    posts: 0,
    drawing: true,
    refusal: "",
  };
  const clock = () => seen.nowMs;
  const notify = (words: string) => seen.notices.push(words);
  const link: Pick<Link, "send"> = { send: (message) => seen.sent.push(message) };
  const world: World = new World({
    clock,
    link: () => link as Link,
    loadedScene: () => SCENE,
    takeIntent: () => portals.step(keys),
    notify,
  });
  const answer = async <T>(value: T) => {
    if (seen.refusal) throw new Error(seen.refusal);
    return value;
  };
  const matrix = {
    lookUp: (room: string) => {
      seen.asked.push(room);
      return answer({ roomId: "!real", name: "Real\u202e\nname", reference: "!real?" });
    },
    travel: async (room: string) => void seen.travels.push(await answer(room)),
    postPhoto: async () => {
      seen.posts += await answer(1);
    },
  };
  const portals = new Portals(world, matrix, { clock, notify });
  const film = { toBlob: (done: BlobCallback) => done(new Blob()) } as HTMLCanvasElement;
  const photos = new Photos(
    world,
    { photograph: (_, deliver) => seen.drawing && deliver(film), cancel: () => {} },
    matrix,
    { clock, notify, worldTime: () => seen.nowMs / 1000, visit: () => VISIT, posted: () => {} },
  );
  const say = (json: Json) => {
    const whole = { type: "view", tick: Math.round(seen.nowMs * 0.06), ...json };
    const message = decodeMessage(new TextEncoder().encode(JSON.stringify(whole)));
    if (message.type !== "bye") world.message(message);
  };
  const run = async (seconds: number, each = () => {}) => {
    for (let done = 0; done < seconds * 20; done++) {
      seen.nowMs += 50;
      each();
      world.advance(seen.nowMs);
      portals.tick();
      photos.tick();
      await settle();
    }
  };
  const walk = async (seconds: number, forward = 1) => {
    keys.forward = forward;
    await run(seconds);
    keys.forward = 0;
  };
  const hear = async (text = ROOM) => {
    portals.hear({ card: "portal", text });
    await settle();
  };
  const shoot = () => photos.use(world.replica.thing("camera") ?? assert.fail("no camera"));
  const floor = plainMeaning(new Mesh(new PlaneGeometry(99, 99).rotateX(-Math.PI / 2)));
  const position = new Vector3(0, 1, -1);
  world.solids.setScene({ ...floor, links: links.map((uri) => ({ name: "", uri, position })) });
  say({ type: "welcome", version: 1, epoch: 1, entity: 1 });
  say({ type: "place", warp: 1, pose: at([0, 0, 0]), scene: SCENE });
  say({ create, complete: true });
  return { world, portals, photos, keys, seen, say, run, walk, hear, shoot };
}

type Page = ReturnType<typeof entered>;

test("a walk into a portal that was there crosses it, once", async () => {
  const { seen, walk, hear } = entered(portal(-6));
  await walk(2.2);
  await hear();
  await hear();
  assert.deepEqual(seen.travels, [ROOM]);
});

const NO_WALKS: Record<string, [Json[], (page: Page) => Promise<unknown>]> = {
  "is never reached": [portal(-20), ({ walk }) => walk(2.2)],
  "is arrived in": [portal(0), ({ run, walk }) => run(2).then(() => walk(0.5))],
  "is hidden": [portal(-6, { hidden: true }), ({ walk }) => walk(2.2)],
  "is not drawn": [portal(-6, { shape: null }), ({ walk }) => walk(2.2)],
  "is a tripwire": [portal(-6, { scale: [9, 0.2, 0.01] }), ({ walk }) => walk(2.2)],
  "names another room": [portal(-6, {}, "#other:x"), ({ walk }) => walk(2.2)],
  "is backed into": [portal(6), ({ walk }) => walk(2.2, -1)],
  "was passed long ago": [portal(-6), ({ run, walk }) => walk(2.2).then(() => run(4))],
  "is spawned just ahead": [
    [],
    async ({ say, walk }) => {
      await walk(1.6);
      say({ create: portal(-6) });
      await walk(0.6);
    },
  ],
  "is moved just ahead": [
    portal(-30),
    async ({ say, walk }) => {
      await walk(1.6);
      say({ update: portal(-6) });
      await walk(0.6);
    },
  ],
  "one is placed in": [
    portal(-20),
    async ({ say, walk }) => {
      await walk(2);
      say({ type: "place", warp: 2, pose: at([0, 0, -20]), scene: SCENE });
      await walk(0.2);
    },
  ],
  "one is moved into with no key down": [
    portal(-6),
    ({ run, world }) => run(2.2, () => world.player.walker.feet.add(new Vector3(0, 0, -0.15))),
  ],
};

for (const [how, [create, act]] of Object.entries(NO_WALKS)) {
  test(`a portal that ${how} is only offered`, async () => {
    const page = entered(create);
    await act(page);
    await page.hear();
    assert.deepEqual(page.seen.travels, []);
    assert.equal(page.portals.offer?.address, "!real “Real name”");
  });
}

test("an offer must be seen before it is taken, and leads to the room that it showed", async () => {
  const { portals, seen, run, hear } = entered([]);
  await hear();
  portals.accept();
  await run(1);
  assert.deepEqual(seen.travels, []);
  await hear("#another:x");
  portals.accept();
  await settle();
  assert.deepEqual([seen.asked, seen.travels], [[ROOM], ["!real?"]]);
});

test("an offer ends as one walks away or ignores it, and cannot be pressed on", async () => {
  const { portals, seen, run, walk, hear } = entered([]);
  await hear();
  await walk(2.1);
  assert.equal(portals.accept(), false);
  await run(20, hear);
  assert.deepEqual([portals.offer, seen.asked.length], [null, 2]);
});

test("a room that cannot be entered is reported", async () => {
  const { portals, seen, walk, hear } = entered(portal(-6));
  seen.refusal = "it is private";
  await walk(2.2);
  await hear();
  assert.deepEqual([portals.offer, seen.notices], [null, ["you stay here: it is private"]]);
});

test("a link of the scene is offered as a portal if it names a world", async () => {
  for (const [uri, refusal, asked, offered] of [
    ["matrix:r/garden:x", "", 1, true],
    ["https://matrix.to/#/#chat:x", "no world", 1, false],
    ["https://example.org/", "", 0, false],
  ] as const) {
    const { portals, seen, run } = entered([], [uri]);
    seen.refusal = refusal;
    await run(1);
    assert.deepEqual([seen.asked.length, portals.accept()], [asked, offered]);
  }
});

test("a photo needs a use on this page, is taken when it is due, and once", async () => {
  const { seen, say, run, shoot } = entered(camera({ visit: VISIT, at: 0.5 }));
  await run(1);
  shoot();
  await run(1);
  say({ update: camera({ visit: "theirs", at: 2.5 }) });
  await run(1);
  say({ update: camera({ visit: VISIT, at: 6 }) });
  await run(2.9);
  assert.equal(seen.posts, 0);
  await run(0.2);
  assert.equal(seen.posts, 1);
  say({ update: camera({ visit: VISIT, at: 7 }) });
  await run(2);
  assert.equal(seen.posts, 1);
  assert.deepEqual(seen.sent, [{ type: "use", card: "camera", text: "photo", id: 1 }]);
});

test("a card that shoots at once still leaves time to call the photo off", async () => {
  for (const cancels of [false, true]) {
    const { photos, seen, say, run, shoot } = entered(camera({}));
    shoot();
    say({ update: camera({ visit: VISIT, at: 0 }) });
    await run(2);
    assert.deepEqual([seen.posts, photos.pending], [0, true]);
    if (cancels) photos.cancel();
    await run(1);
    assert.deepEqual([seen.posts, photos.pending], [cancels ? 0 : 1, false]);
  }
});

test("a use that is refused, or long past, allows no photo", async () => {
  for (const [answers, waitS] of [
    [[{ id: 1, error: "too far" }], 1],
    [[], 16],
  ] as const) {
    const { seen, say, run, shoot } = entered(camera({}));
    shoot();
    say({ answers });
    await run(waitS);
    say({ update: camera({ visit: VISIT, at: waitS }) });
    await run(1);
    assert.equal(seen.posts, 0);
  }
});

test("a photo that is not taken or not posted is reported", async () => {
  for (const [trouble, why] of [
    [{ drawing: false }, /no photo was taken: this page was not drawing/],
    [{ refusal: "no power" }, /not posted: no power/],
  ] as const) {
    const { seen, say, run, shoot } = entered(camera({}));
    Object.assign(seen, trouble);
    shoot();
    say({ update: camera({ visit: VISIT, at: 3 }) });
    await run(16);
    assert.match(seen.notices.at(-1) ?? "", why);
  }
});
