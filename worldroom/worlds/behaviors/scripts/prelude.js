// Runs before every script, in the same realm. It guards nothing: a script that tampers with it
// harms only itself, since the host checks all that comes out.
//
// host(text) takes one message, as JSON, and returns the answer as a value:
//   ["hooks", names]         null
//   ["next", changes, gone]  ends the last call; [hook, card ID, spec, argument], or null
//   ["ask", method, args]    [value], or [null, reason] if it is refused
(host) => {
  "use strict";
  const { defineProperty, getOwnPropertyDescriptor, hasOwn, keys } = Object;
  const { isArray } = Array;
  const { stringify } = JSON;
  const { apply, construct } = Reflect;
  const { toString } = Object.prototype;
  const globalEval = eval;
  const MAX_DEPTH = 32;

  // Values on their way out

  class Unfit {
    constructor(what) {
      this.what = what;
      this.path = "";
    }
  }

  const kindOf = (value) => apply(toString, value, []).slice(8, -1);
  const quote = (text) => stringify(text.toWellFormed());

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
        if (value !== undefined) text += (text && ",") + quote(key) + ":" + encode(value, depth);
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

  let current = null;
  let touched = null;

  function touch(spec, key) {
    if (spec !== current) {
      throw new TypeError("This card is from an earlier call. Keep its id, and use world.edit.");
    }
    if (key === "id") throw new TypeError("A card's id cannot be changed.");
    touched[key] = true;
  }

  const watcher = {
    __proto__: null,
    get(spec, key) {
      const value = spec[key];
      if (typeof value === "object" && spec === current) touched[key] = true;
      return value;
    },
    getOwnPropertyDescriptor(spec, key) {
      watcher.get(spec, key);
      return getOwnPropertyDescriptor(spec, key);
    },
    set(spec, key, value) {
      touch(spec, key);
      if (key !== "__proto__") spec[key] = value;
      else defineProperty(spec, key, { value, writable: true, enumerable: true, configurable: true });
      return true;
    },
    defineProperty(spec, key, description) {
      touch(spec, key);
      return Reflect.defineProperty(spec, key, description);
    },
    deleteProperty(spec, key) {
      touch(spec, key);
      return delete spec[key];
    },
  };

  function outcome(spec) {
    let changes = "";
    let gone = "";
    for (const key in touched) {
      const value = hasOwn(spec, key) ? spec[key] : undefined;
      try {
        if (value === undefined) gone += (gone && ",") + quote(key);
        else changes += (changes && ",") + quote(key) + ":" + encode(value, 1);
      } catch (error) {
        throw named(error, `card.${key}`);
      }
    }
    return '["next",{' + changes + "},[" + gone + "]]";
  }

  // The world

  let time = null;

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
    power: (userId) => ask("power", [userId]) ?? -Infinity,
    log: (...values) => void ask("log", [values.map(show).join(" ").slice(0, 1000)]),
  };
  const methods =
    "random people card cards castRay spawn edit delete throw send after every cancel say " +
    "place seat unseat travel";
  for (const method of methods.split(" ")) world[method] = (...args) => ask(method, args);

  const { log } = world;
  globalThis.world = world;
  globalThis.console = { log, info: log, warn: log, error: log, debug: log };
  Math.random = () => ask("random", []);
  const now = () => Math.floor(world.time * 1000);
  Date.now = now;
  Date.prototype.constructor = globalThis.Date = new Proxy(Date, {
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
      if (kindOf(hook) !== "Function") throw new TypeError(`${name} must be a plain function.`);
      hooks[name] = hook;
    }
    host(stringify(["hooks", keys(hooks)]));
  }

  function drive() {
    time = null;
    for (let call = host('["next",{},[]]'); call !== null; ) {
      const spec = (current = call[2]);
      const hook = hooks[call[0]];
      touched = { __proto__: null };
      defineProperty(spec, "id", { __proto__: null, value: call[1], enumerable: false });
      hook(new Proxy(spec, watcher), call[3]);
      call = host(outcome(spec));
    }
    current = null;
  }

  function explain(error) {
    current = null;
    if (!(error instanceof Error)) return `[${quote(show(error).slice(0, 1000))},0]`;
    const line = /\beval_script:(\d+)/.exec(error.stack)?.[1] ?? 0;
    const text = error.name === "Refused" ? error.message : `${error.name}: ${error.message}`;
    return `[${quote(text.slice(0, 1000))},${line}]`;
  }

  return [begin, drive, explain];
};
