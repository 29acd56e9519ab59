// Runs before every script, in the same realm. It guards nothing: a script that tampers with it
// harms only itself, since the host checks all that comes out.
//
// host(text) takes one message, as JSON, and returns the answer as a value:
//   ["hooks", names]         null
//   ["ask", method, args]    [value], or [null, reason] if it is refused
//   ["next", changes, gone]  ends the last call, and gives null or the next, as in briefing.py
(host) => {
  "use strict";
  const { defineProperty, getOwnPropertyDescriptor, hasOwn, keys } = Object;
  const { isArray } = Array;
  const { parse, stringify } = JSON;
  const { apply, construct } = Reflect;
  const { toString } = Object.prototype;
  const globalEval = eval;
  const MAX_DEPTH = 32;
  const ORDINARY = { writable: true, enumerable: true, configurable: true };

  // Values on their way out

  class Unfit {
    constructor(what) {
      this.what = what;
      this.path = "";
    }
  }

  const kindOf = (value) => apply(toString, value, []).slice(8, -1);
  const quote = (text) => stringify(text.toWellFormed());

  // A script sets the same few keys in every call, and quoting one is slow.
  const labels = { __proto__: null };
  let labelsLeft = 64;

  function label(key) {
    const known = labels[key];
    if (known !== undefined) return known;
    const text = quote(key) + ":";
    if (key.length < 64 && labelsLeft-- > 0) labels[key] = text;
    return text;
  }

  // JSON.stringify would turn what is not JSON into null, or drop it.
  function encode(value, depth) {
    switch (typeof value) {
      case "number":
        if (value - value === 0) return "" + value;
        throw new Unfit(value);
      case "string":
        return quote(value);
      case "boolean":
        return value ? "true" : "false";
      case "object":
        if (value === null) return "null";
        if (depth > MAX_DEPTH) throw new Unfit(null);
        return isArray(value) ? encodeArray(value, depth + 1) : encodeObject(value, depth + 1);
      default:
        throw new Unfit(value === undefined ? "undefined" : `a ${typeof value}`);
    }
  }

  function encodeArray(array, depth) {
    let text = "[";
    let index = 0;
    try {
      for (; index < array.length; index++) {
        text += index ? "," + encode(array[index], depth) : encode(array[index], depth);
      }
    } catch (error) {
      throw within(error, `[${index}]`);
    }
    return text + "]";
  }

  function encodeObject(object, depth) {
    const kind = kindOf(object);
    if (kind !== "Object") throw new Unfit(`an object of type ${kind}`);
    let text = "";
    for (const key of keys(object)) {
      const value = object[key];
      try {
        if (value !== undefined) text += (text && ",") + label(key) + encode(value, depth);
      } catch (error) {
        throw within(error, `.${key}`);
      }
    }
    return "{" + text + "}";
  }

  function within(error, step) {
    if (error instanceof Unfit && error.what !== null) error.path = step + error.path;
    return error;
  }

  function named(error, name) {
    if (!(error instanceof Unfit)) return error;
    const what = error.what ?? `nested over ${MAX_DEPTH} deep, or holds itself`;
    const where = (name + error.path).slice(0, 100);
    return new TypeError(`${where} is ${what}. Use only plain JSON, with finite numbers.`);
  }

  // The card. Only the keys that a call could have changed are sent back.

  let watcher = null;
  let touched = null;

  const stale = () => new TypeError("This card is from an earlier call. Keep only its id.");

  function touch(by, key) {
    if (by !== watcher) throw stale();
    if (key === "id") throw new TypeError("A card's id cannot be changed.");
    touched[key] = true;
  }

  const traps = {
    __proto__: null,
    get(spec, key) {
      if (this !== watcher && key !== "id") throw stale();
      const value = spec[key];
      if (typeof value === "object") touched[key] = true;
      return value;
    },
    getOwnPropertyDescriptor(spec, key) {
      this.get(spec, key);
      return getOwnPropertyDescriptor(spec, key);
    },
    set(spec, key, value) {
      touch(this, key);
      // It may yet be put right. If not, this is the line to blame.
      const unfit = typeof value === "number" ? value - value !== 0 : typeof value === "function";
      if (unfit) touched[key] = new Error().stack;
      if (key !== "__proto__") spec[key] = value;
      else defineProperty(spec, key, { value, ...ORDINARY });
      return true;
    },
    deleteProperty(spec, key) {
      touch(this, key);
      return delete spec[key];
    },
    defineProperty(spec, key, description) {
      return "value" in description && this.set(spec, key, description.value);
    },
    preventExtensions: () => false,
    setPrototypeOf: () => false,
  };

  // A spec that is kept for the next step ends up as the host's does, and shares nothing.
  function outcome(spec, kept) {
    let changes = "";
    let gone = "";
    for (const key in touched) {
      const value = spec[key];
      if (value === undefined || !hasOwn(spec, key)) {
        gone += (gone && ",") + quote(key);
        delete spec[key];
        continue;
      }
      let text;
      try {
        text = encode(value, 1);
      } catch (error) {
        const told = named(error, `card.${key}`);
        if (error instanceof Unfit && touched[key] !== true) told.stack = touched[key];
        throw told;
      }
      if (kept && (typeof value !== "number" || value === 0)) spec[key] = parse(text);
      changes += (changes && ",") + label(key) + text;
    }
    watcher = touched = null;
    return '["next",{' + changes + (gone ? "},[" + gone + "]]" : "},[]]");
  }

  // The world

  let time = null;
  let randoms = [];

  function ask(method, args) {
    let text = "";
    let count = args.length;
    while (count && args[count - 1] === undefined) count--;
    for (let index = 0; index < count; index++) {
      try {
        text += (text && ",") + encode(args[index] ?? null, 0);
      } catch (error) {
        throw named(error, `In world.${method}, arguments[${index}]`);
      }
    }
    const answer = host('["ask","' + method + '",[' + text + "]]");
    if (answer.length === 1) return answer[0];
    throw defineProperty(new Error(answer[1]), "name", { value: "Refused" });
  }

  function show(value) {
    try {
      const isData = isArray(value) || kindOf(value) === "Object";
      return isData ? stringify(value) : String(value);
    } catch {
      return `[${kindOf(value)}]`;
    }
  }

  const world = {
    get time() {
      return (time ??= ask("time", []));
    },
    random: () => (randoms.length ? randoms : (randoms = ask("random", []))).pop(),
    log: (...values) => void ask("log", [values.map(show).join(" ").slice(0, 1000)]),
  };
  const methods =
    "people power card cards castRay spawn edit delete throw send after every cancel say " +
    "place seat unseat travel";
  for (const method of methods.split(" ")) world[method] = (...args) => ask(method, args);

  const { log } = world;
  globalThis.world = world;
  globalThis.console = { log, info: log, warn: log, error: log, debug: log };
  Math.random = world.random;
  const now = () => Math.floor(world.time * 1000);
  Date.now = now;
  Date.prototype.constructor = globalThis.Date = new Proxy(Date, {
    __proto__: null,
    construct: (kind, args, made) => construct(kind, args.length ? args : [now()], made),
    apply: (kind) => String(new kind(now())),
  });

  // Nothing runs between calls, so nothing may wait for that.
  for (const name of ["Promise", "queueMicrotask", "setTimeout", "setInterval"]) {
    defineProperty(globalThis, name, {
      configurable: true,
      get() {
        throw new TypeError(`A script has no ${name}. Use world.after or world.every.`);
      },
      set(value) {
        defineProperty(globalThis, name, { value, writable: true });
      },
    });
  }
  for (const name of ["performance", "FinalizationRegistry", "AsyncDisposableStack"]) {
    delete globalThis[name];
  }
  delete Array.fromAsync;

  // What the host calls

  const hooks = { __proto__: null };

  function begin() {
    for (const name of ["setup", "step", "on"]) {
      const hook = globalEval(`typeof ${name} === "function" && ${name}`);
      if (!hook) continue;
      if (kindOf(hook) === "GeneratorFunction") {
        throw new TypeError(`${name} cannot be a generator. Remove its *.`);
      }
      hooks[name] = hook;
    }
    randoms = [];
    host(stringify(["hooks", keys(hooks)]));
  }

  let slots = [];
  let dt = 0;

  function perform(call) {
    let hook = hooks.step;
    let spec;
    let argument = dt;
    let slot = call;
    if (typeof call !== "number") {
      slot = call[0];
      argument = call[1];
      if (call.length > 2) {
        hook = hooks[call[2]];
        spec = call[4];
        defineProperty(spec, "id", { __proto__: null, value: call[3], enumerable: false });
        if (call[5]) slots = [];
        if (slot !== null) slots[slot] = spec;
      }
      if (slot !== null) dt = argument;
    }
    spec ??= slots[slot];
    touched = { __proto__: null };
    hook(new Proxy(spec, (watcher = { __proto__: traps })), argument);
    return outcome(spec, slot !== null);
  }

  function drive() {
    time = null;
    let call = host('["next",{},[]]');
    while (call !== null) {
      const told = perform(call);
      call = null; // the host counts what each call leaves behind
      call = host(told);
    }
  }

  function explain(error) {
    watcher = touched = null;
    if (!(error instanceof Error)) return `[${quote(show(error).slice(0, 1000))},0]`;
    const line = /\beval_script:(\d+)/.exec(error.stack)?.[1] ?? 0;
    const text = error.name === "Refused" ? error.message : `${error.name}: ${error.message}`;
    return `[${quote(text.slice(0, 1000))},${line}]`;
  }

  return [begin, drive, explain];
};
