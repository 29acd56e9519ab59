/**
 * A model of the stock Third Room client's networking, written apart from the bridge's codec.
 * Whatever would stop or corrupt that client is listed in `faults`.
 */

const PREFABS = /^(avatar|(small|medium|large)-crate|(small|mirror|black-mirror|emissive)-ball)$/;
const utf8 = (text) => new TextEncoder().encode(text);

/** The top half of MurmurHash3 x86-32, seed 0. */
function peerIndex(userId) {
  const bytes = utf8(userId);
  const turn = (x, by) => (x << by) | (x >>> (32 - by));
  let hash = 0;
  for (let at = 0; at < bytes.length; at += 4) {
    const word = bytes.subarray(at, at + 4).reduce((sum, byte, n) => sum | (byte << (8 * n)), 0);
    hash ^= Math.imul(turn(Math.imul(word, 0xcc9e2d51), 15), 0x1b873593);
    if (at + 4 <= bytes.length) hash = (Math.imul(turn(hash, 13), 5) + 0xe6546b64) | 0;
  }
  hash ^= bytes.length;
  hash = Math.imul(hash ^ (hash >>> 16), 0x85ebca6b);
  hash = Math.imul(hash ^ (hash >>> 13), 0xc2b2ae35);
  return (hash ^ (hash >>> 16)) >>> 16;
}

function number(kind, size, value) {
  const view = new DataView(new ArrayBuffer(size));
  view[`set${kind}`](0, value);
  return [...new Uint8Array(view.buffer)];
}

const u32 = (value) => number("Uint32", 4, value);
const f32 = (value) => number("Float32", 4, value);
const str = (text) => [utf8(text).length, ...utf8(text)];
const block = (entries) => [...u32(entries.length), ...entries.flat()];
const created = ({ nid, prefab }) => [...u32(nid), ...str(prefab), ...u32(0)];
const packet = (action, ...body) =>
  new Uint8Array([action, ...number("Float64", 8, Date.now()), ...u32(0), ...body.flat()]);

export class Stock {
  faults = [];
  /** Others' entities, and its own, by network ID. */
  seen = new Map();
  own = new Map();
  /** By user ID, the entity that plays their audio. */
  voices = {};
  #channels = new Map();
  #count = 0;

  constructor(userId, position) {
    this.userId = userId;
    this.avatar = this.create("avatar", position);
    setInterval(() => this.#tick(), 1000 / 60);
  }

  meet(userId, channel) {
    if (this.#channels.get(userId) === channel) return;
    this.#channels.set(userId, channel);
    channel.onmessage = ({ data }) => {
      try {
        this.#read(userId, new DataView(data));
      } catch (error) {
        this.faults.push(String(error));
      }
    };
    channel.early.forEach(channel.onmessage);
    const own = [...this.own.values()];
    const states = own.map(({ nid, values }) => [...u32(nid), ...values.flatMap(f32), ...u32(0)]);
    channel.send(packet(8, block(own.map(created)), block(states)));
    channel.send(packet(7, str(this.userId), u32(this.avatar)));
    channel.send(packet(13, [0]));
  }

  create(prefab, position) {
    const nid = ++this.#count * 65536 + peerIndex(this.userId);
    const values = [...position, 0, 0, 0, 0, 0, 0, 1];
    this.own.set(nid, { nid, prefab, values, sent: values.map(() => 0) });
    this.broadcast(packet(0, block([created({ nid, prefab })])));
    return nid;
  }

  delete(nid) {
    this.own.delete(nid);
    this.broadcast(packet(1, block([u32(nid)])));
  }

  /** Returns the ID of the copy. */
  take(nid) {
    const { prefab, values } = this.seen.get(nid);
    this.seen.delete(nid);
    this.broadcast(packet(9, u32(nid)));
    return this.create(prefab, values.slice(0, 3));
  }

  move(nid, to, mps = 5) {
    Object.assign(this.own.get(nid), { to, mps });
  }

  turn(yaw) {
    this.own.get(this.avatar).values.splice(6, 4, 0, Math.sin(yaw / 2), 0, Math.cos(yaw / 2));
  }

  broadcast(bytes) {
    for (const channel of this.#channels.values()) {
      if (channel.readyState === "open") channel.send(new Uint8Array(bytes));
    }
  }

  #tick() {
    const updates = [];
    for (const { nid, values, sent, to, mps } of this.own.values()) {
      const way = to?.map((end, axis) => end - values[axis]) ?? [];
      const part = Math.min(1, mps / 60 / Math.hypot(...way));
      for (const [axis, left] of way.entries()) {
        values[axis] += left * part;
        values[axis + 3] = 60 * left * part;
      }
      const bits = [...values.keys()].filter((bit) => values[bit] !== sent[bit]);
      const mask = bits.reduce((sum, bit) => sum | (1 << bit), 0);
      const fields = bits.flatMap((bit) => f32(values[bit]));
      if (mask) updates.push([...u32(nid), ...number("Uint16", 2, mask), ...fields]);
      sent.splice(0, sent.length, ...values);
    }
    if (updates.length > 0) this.broadcast(packet(2, block(updates)));
  }

  #read(sender, view) {
    if (view.byteLength > 15994 - utf8(sender).length) throw new Error("a packet is too long");
    let at = 13;
    const take = (kind, size) => {
      at += size;
      return view[`get${kind}`](at - size);
    };
    const int = () => take("Uint32", 4);
    const text = () => {
      const length = take("Uint8", 1);
      return new TextDecoder().decode(Uint8Array.from({ length }, () => take("Uint8", 1)));
    };
    const each = (read) => {
      for (let left = int(); left > 0; left--) read(int());
    };
    const create = (nid) => {
      const [prefab, length] = [text(), int()];
      if (!PREFABS.test(prefab) || length) throw new Error(`the prefab ${prefab} is unknown`);
      if (nid % 65536 !== peerIndex(sender)) throw new Error("a peer index is unknown");
      if (!this.seen.has(nid)) this.seen.set(nid, { nid, prefab, sender, values: [] });
    };
    const update = (nid, mask) => {
      const values = this.seen.get(nid)?.values;
      for (let bit = 0; bit < 11; bit++) {
        if (values && !(mask & (1 << bit))) continue;
        const value = take("Float32", 4);
        if (!Number.isFinite(value)) throw new Error("a value is not finite");
        if (values && bit < 10) values[bit] = value;
      }
    };
    const handlers = {
      0: () => each(create),
      1: () => each((nid) => this.seen.delete(nid)),
      2: () => each((nid) => update(nid, take("Uint16", 2))),
      7: () => Object.assign(this.voices, { [text()]: int() }),
      8: () => [each(create), each((nid) => update(nid, 0x7ff))],
      9: (nid = int()) => this.seen.delete(nid) || this.own.delete(nid),
      13: () => take("Uint8", 1),
    };
    handlers[view.getUint8(0)]();
    if (at !== view.byteLength) throw new Error("a packet was not read to its end");
  }
}
