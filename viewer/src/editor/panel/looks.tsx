/** The sheet's rows for how a card looks, sounds and collides. */

import { X } from "lucide-preact";
import { useRef } from "preact/hooks";
import { paintOf } from "../../drawing/card/colors";
import { FileButton } from "../../ui/kit/form";
import { isObject, type Json, objectOrEmpty } from "../../wire/json";
import { rounded } from "../../world/frames";
import type { Editor } from "../editor";
import { Choice, Entry, IconButton, numberIn, Property, Switch } from "./fields";

export interface Sheet {
  editor: Editor;
  id: string;
  spec: Json;
  edit(changes: Json): Promise<void>;
}

const SHAPES = {
  "": "None",
  box: "Box",
  sphere: "Sphere",
  cylinder: "Cylinder",
  capsule: "Capsule",
};
const BODIES = {
  "": "None: not solid",
  static: "Static: solid",
  dynamic: "Dynamic: falls",
  kinematic: "Kinematic: carries people",
  trigger: "Trigger: senses people",
};
const LIGHTS = { "": "All around", spot: "Spot, shining down" };
const DEGREE = Math.PI / 180;

export function Colour({ editor, spec, edit }: Sheet) {
  const { color } = spec;
  const text =
    typeof color === "number" ? `#${color.toString(16).padStart(6, "0")}` : String(color ?? "");
  const paint = editor.thing && paintOf(editor.thing.form);
  const hex = /^#[\da-f]{6}$/i.test(text) ? text : `#${paint?.color.getHexString() ?? "cccccc"}`;
  /** While the picker is open, a redraw must not put it back. */
  const picked = useRef<string | null>(null);
  const change = (typed: string) => {
    if (typed && !CSS.supports("color", typed))
      throw new Error("type a colour such as teal or #e07a3f");
    return edit({ color: typed || null });
  };
  return (
    <Property label="Colour">
      {(attempt) => (
        <>
          <input
            type="color"
            aria-label="Pick a colour"
            value={picked.current ?? hex}
            onInput={({ currentTarget }) => {
              picked.current = currentTarget.value;
            }}
            onChange={({ currentTarget }) => {
              picked.current = null;
              attempt(() => change(currentTarget.value));
            }}
          />
          <Entry
            label="Colour"
            value={text}
            placeholder="default"
            commit={(typed) => attempt(() => change(typed.trim()))}
          />
        </>
      )}
    </Property>
  );
}

export function Shape({ spec, edit }: Sheet) {
  return (
    <Property label="Shape">
      {(attempt) => (
        <Choice
          label="Shape"
          value={spec.shape}
          options={SHAPES}
          choose={(shape) => attempt(() => edit({ shape }))}
        />
      )}
    </Property>
  );
}

export function Body({ spec, edit }: Sheet) {
  return (
    <Property label="Body">
      {(attempt) => (
        <>
          <Choice
            label="Body"
            value={spec.body}
            options={BODIES}
            choose={(body) => attempt(() => edit({ body }))}
          />
          {spec.body === "dynamic" && (
            <Switch
              label="Pinned"
              on={spec.pinned === true}
              flip={(pinned) => attempt(() => edit({ pinned }))}
            />
          )}
        </>
      )}
    </Property>
  );
}

export function Light({ spec, edit }: Sheet) {
  const light = objectOrEmpty(spec.light);
  const change = (changes: Json) => edit({ light: { ...light, ...changes } });
  const isSpot = light.kind === "spot";
  return (
    <>
      <Property label="Light">
        {(attempt) => (
          <Choice
            label="Light"
            value={isSpot ? "spot" : ""}
            options={LIGHTS}
            choose={(kind) => attempt(() => change({ kind }))}
          />
        )}
      </Property>
      <Amount
        label="Intensity"
        unit="candela"
        range={[0, 10_000]}
        value={Number(light.intensity ?? 10)}
        change={(intensity) => change({ intensity })}
      />
      <Amount
        label="Range"
        unit="metres"
        range={[0.1, 1000]}
        value={Number(light.range ?? 15)}
        change={(range) => change({ range })}
      />
      {isSpot && (
        <Amount
          label="Angle"
          unit="degrees"
          range={[1, 89]}
          value={Number(light.angle ?? 0.6) / DEGREE}
          change={(angle) => change({ angle: angle * DEGREE })}
        />
      )}
    </>
  );
}

export function Picture(sheet: Sheet) {
  return <Attachment {...sheet} label="Picture" keys={["textureLocation", "textureSha256"]} />;
}

export function Sound(sheet: Sheet) {
  const { sound: given } = sheet.spec;
  const sound = isObject(given) ? given : given ? { url: given } : null;
  const change = (percent: number) => sheet.edit({ sound: { ...sound, volume: percent / 100 } });
  return (
    <>
      <Attachment {...sheet} label="Sound" keys={["sound"]} />
      {sound && (
        <Amount
          label="Volume"
          unit="percent"
          range={[0, 100]}
          value={100 * Number(sound.volume ?? 1)}
          change={change}
        />
      )}
    </>
  );
}

/** `keys` are those that name the file. */
function Attachment({
  editor,
  id,
  spec,
  edit,
  label,
  keys,
}: Sheet & { label: "Picture" | "Sound"; keys: [string, ...string[]] }) {
  const kind = label === "Sound" ? "sound" : "picture";
  const has = Boolean(spec[keys[0]]);
  const verb = has ? "Replace" : "Choose";
  const remove = () => edit(Object.fromEntries(keys.map((key) => [key, null])));
  return (
    <Property label={label}>
      {(attempt) => (
        <>
          <FileButton
            label={`${verb} the ${kind}`}
            take={([file]) => file && editor.deliveries.give(id, file, kind)}
          >
            {verb}…
          </FileButton>
          {has && (
            <IconButton icon={X} label={`Remove the ${kind}`} press={() => attempt(remove)} />
          )}
        </>
      )}
    </Property>
  );
}

function Amount(props: {
  label: string;
  unit: string;
  range: [number, number];
  value: number;
  change(value: number): Promise<void>;
}) {
  const { label, unit, range, value, change } = props;
  const check = (number: number) => {
    if (number >= range[0] && number <= range[1]) return change(number);
    throw new Error(`type from ${range[0]} to ${range[1]} ${unit}`);
  };
  return (
    <Property label={label}>
      {(attempt) => (
        <>
          <Entry
            label={`${label}, in ${unit}`}
            kind="number"
            value={String(rounded(value, 2))}
            commit={(typed) => attempt(() => check(numberIn(typed)))}
          />
          <span class="quiet unit">{unit}</span>
        </>
      )}
    </Property>
  );
}
