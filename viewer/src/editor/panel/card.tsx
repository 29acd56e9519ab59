/** The property sheet. Each control sends its own key, so two people's changes both stay. */

import { PackagePlus, Play, Plus, X } from "lucide-preact";
import { reasonOf } from "../../errors";
import { sentence } from "../../ui/status";
import { isObject, type Json } from "../../wire/json";
import { degreesOf, type Frame, fromDegrees, keysOf, localOf, rounded } from "../../world/frames";
import type { Editor } from "../editor";
import { lineOf } from "../outline";
import { checkName } from "../scripts";
import { behaviorsOf, changesFrom, kindOf, labelOf, without } from "../specs";
import { ask, chooseFrom } from "./dialogs";
import { Entry, IconButton, numberIn, Property, Switch } from "./fields";
import { iconOf } from "./icons";
import { Body, Colour, Light, Picture, Shape, type Sheet, Sound } from "./looks";

/** Those that have a control, or are the host's. All others are shown as data. */
const NOT_DATA = [
  ...["name", "type", "translation", "rotation", "scale", "color", "shape", "body", "pinned"],
  ...["text", "sound", "hidden", "parent", "prefab", "behaviorModules", "behaviorTimers"],
  ...["textureLocation", "textureSha256", "dataLocation", "dataSha256", "sitters"],
];
const AXES = ["X", "Y", "Z"];
const PLACEMENT = [
  {
    label: "Place",
    unit: ", in metres",
    key: "translation",
    read: (frame: Frame) => frame.position.toArray(),
  },
  {
    label: "Turn",
    unit: ", in degrees",
    key: "rotation",
    read: (frame: Frame) => degreesOf(frame.rotation),
  },
  { label: "Size", unit: "", key: "scale", read: (frame: Frame) => frame.scale.toArray() },
];

export function CardTab({ editor }: { editor: Editor }) {
  const card = editor.outline.branch(editor.selected)?.card;
  if (!card) return <p class="quiet">Click a card in the world, or choose one under Scene.</p>;
  const { id, owner, node } = card;
  const spec = editor.history.outlet.specOf(id) ?? card.spec;
  const obstacle = editor.rights.obstacle(card);
  const Icon = iconOf(spec);
  const whose = node === null ? editor.viewer.room.displayName(owner) : "the scene";
  return (
    <div class="stack" key={id}>
      <div class="title">
        <Icon />
        <div>
          <h3>{labelOf(spec)}</h3>
          <p class="quiet">
            Belongs to <bdi>{whose}</bdi>
            {card.temporary && " · not saved"}
          </p>
        </div>
      </div>
      {obstacle ? (
        <p class="quiet">{sentence(obstacle)}</p>
      ) : (
        <Properties editor={editor} id={id} spec={spec} free={node === null} />
      )}
    </div>
  );
}

/** Unless it is `free`, the scene's file decides much of it. */
function Properties({ free, ...about }: Omit<Sheet, "edit"> & { free: boolean }) {
  const { editor, id, spec } = about;
  const sheet = { ...about, edit: (changes: Json) => editor.edit(id, changes) };
  const type = spec.type ?? "object";
  const hasShape = type === "object" || type === "lighting";
  const takesPicture = type === "2d" || (type === "object" && Boolean(spec.shape));
  return (
    <div class="properties">
      <Words {...sheet} label="Name" name="name" />
      {type === "text" && <Words {...sheet} label="Text" name="text" />}
      {PLACEMENT.slice(0, free ? 3 : 2).map((row) => (
        <Placement key={row.key} {...sheet} row={row} />
      ))}
      {free && type !== "3d" && <Colour {...sheet} />}
      {free && hasShape && <Shape {...sheet} />}
      {type === "lighting" && <Light {...sheet} />}
      {free && <Body {...sheet} />}
      {type !== "text" && <Words {...sheet} label="Label" name="text" />}
      {free && takesPicture && <Picture {...sheet} />}
      <Sound {...sheet} />
      {free && <Parent {...sheet} />}
      <Property label="">
        {(attempt) => (
          <Switch
            label="Hidden"
            on={spec.hidden === true}
            flip={(hidden) => attempt(() => sheet.edit({ hidden }))}
          />
        )}
      </Property>
      <Behaviours {...sheet} />
      <Data {...sheet} />
      {free && editor.rights.define && <SaveAsPrefab {...sheet} />}
    </div>
  );
}

function Words({ spec, edit, label, name }: Sheet & { label: string; name: "name" | "text" }) {
  return (
    <Property label={label}>
      {(attempt) => (
        <Entry
          label={label}
          kind={name === "text" ? "lines" : "text"}
          value={String(spec[name] ?? "")}
          commit={(typed) => attempt(() => edit({ [name]: typed || null }))}
        />
      )}
    </Property>
  );
}

function Placement({ editor, id, spec, edit, row }: Sheet & { row: (typeof PLACEMENT)[number] }) {
  const { label, unit, key, read } = row;
  const change = (axis: number, typed: string) => {
    // As it is by now, since another axis may have changed while this one was typed.
    const frame = localOf(editor.history.outlet.specOf(id) ?? spec);
    const numbers = read(frame).with(axis, numberIn(typed));
    if (key !== "rotation") return edit({ [key]: numbers });
    return edit({ rotation: keysOf({ ...frame, rotation: fromDegrees(numbers) }).rotation });
  };
  return (
    <Property label={key === "rotation" ? `${label} °` : label}>
      {(attempt) =>
        read(localOf(spec)).map((value, axis) => (
          <Entry
            key={AXES[axis]}
            label={`${label} ${AXES[axis]}${unit}`}
            kind="number"
            value={String(rounded(value, 3) || (key === "scale" ? value : 0))}
            commit={(typed) => attempt(() => change(axis, typed))}
          />
        ))
      }
    </Property>
  );
}

function Parent({ editor, id, edit }: Sheet) {
  const { outline, layout, rights, viewer } = editor;
  const parent = outline.branch(id)?.parent;
  const search = (query: string) =>
    outline
      .search(query)
      .map(({ branch }) => branch)
      .filter((each) => rights.adopt(each.card) && !lineOf(each).some(({ card }) => card.id === id))
      .map(({ card, label, parent }) => ({
        id: card.id,
        label,
        note: parent ? `in ${parent.label}` : kindOf(card.spec),
      }));
  const move = (to: string | null) => {
    const { replica } = viewer.world;
    const [thing, under] = [replica.thing(id), to === null ? null : replica.thing(to)];
    if (!thing || (to !== null && !under)) throw new Error("that card is gone");
    return edit(layout.reparenting(thing, under));
  };
  return (
    <Property label="Parent">
      {(attempt) => (
        <>
          <button
            type="button"
            class="grow"
            aria-label={`Parent: ${parent?.label ?? "None"}`}
            onClick={() =>
              chooseFrom("Put it under", { search, choose: (to) => attempt(() => move(to)) })
            }
          >
            <span>{parent?.label ?? "None"}</span>
          </button>
          {parent && (
            <IconButton
              icon={X}
              label="Take it out of its group"
              press={() => attempt(() => move(null))}
            />
          )}
        </>
      )}
    </Property>
  );
}

function Behaviours({ editor, id, spec }: Sheet) {
  const names = behaviorsOf(spec);
  const faults = editor.building.faults.all.filter(
    ({ card, name }) => card === id && names.includes(name),
  );
  const choose = async (take: (name: string) => void) => {
    const others = (await editor.scripts.list()).filter((name) => !names.includes(name));
    const search = (query: string) =>
      others
        .filter((name) => name.toLowerCase().includes(query.trim().toLowerCase()))
        .map((name) => ({ id: name, label: name, note: "" }));
    chooseFrom("Add a behaviour", { search, choose: take });
  };
  return (
    <Property label="Behaviours" wide>
      {(attempt) => (
        <>
          {names.map((name) => (
            <span key={name} class="chip">
              {name}
              <IconButton
                icon={X}
                label={`Detach ${name}`}
                press={() => attempt(() => editor.attach(id, name, false))}
              />
            </span>
          ))}
          <IconButton
            icon={Plus}
            label="Add a behaviour"
            press={() =>
              attempt(() => choose((name) => attempt(() => editor.attach(id, name, true))))
            }
          />
          {names.length > 0 && (
            <IconButton icon={Play} label="Use it" keys="R" press={() => editor.use()} />
          )}
          {faults.map(({ name, line, text }) => (
            <p key={name} class="problem">
              {name} was stopped{line ? ` at line ${line}` : ""}: {text}
            </p>
          ))}
        </>
      )}
    </Property>
  );
}

function Data({ spec, edit }: Sheet) {
  const data = without(spec, spec.type === "lighting" ? [...NOT_DATA, "light"] : NOT_DATA);
  // A list of numbers reads best on one line.
  const value = JSON.stringify(data, null, 2).replace(/\[\n[^[\]{}"]*\]/g, (list) =>
    list.replace(/\s+/g, "").replaceAll(",", ", "),
  );
  return (
    <Property label="Data, as JSON" wide>
      {(attempt) => (
        <Entry
          label="Data, as JSON"
          kind="json"
          value={value}
          commit={(typed, base) => attempt(() => edit(changesFrom(dataIn(base), dataIn(typed))))}
        />
      )}
    </Property>
  );
}

function dataIn(text: string): Json {
  let data: unknown;
  try {
    data = JSON.parse(text.trim() || "{}", (_, value) => {
      if (typeof value !== "number" || Number.isFinite(value)) return value;
      throw new Error("a number is too large");
    });
  } catch (error) {
    throw new Error(`this is not JSON: ${reasonOf(error)}`);
  }
  if (isObject(data)) return data;
  throw new Error('data is a JSON object, such as {"score": 3}');
}

function SaveAsPrefab({ editor, id }: Sheet) {
  const open = async () => {
    const taken = await editor.catalogue.names();
    ask("Save as a prefab", {
      label: "Name",
      help: "The card and its parts as they are now, for everyone to add.",
      verb: "Save",
      caution: (name) => (taken.includes(name) ? `This replaces the prefab ${name}.` : ""),
      submit: (name) => {
        checkName(name);
        return editor.saveAsPrefab(id, name);
      },
    });
  };
  return (
    <button type="button" onClick={() => editor.attempt(open())}>
      <PackagePlus /> Save as a prefab
    </button>
  );
}
