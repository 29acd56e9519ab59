/** What can be added: files, shapes, text, lights and prefabs. */

import { Upload } from "lucide-preact";
import { useEffect, useState } from "preact/hooks";
import { reasonOf } from "../../errors";
import { FileButton, Problem } from "../../ui/kit/form";
import type { Json } from "../../wire/json";
import { keysOf, localOf } from "../../world/frames";
import type { Editor } from "../editor";
import { pick } from "../specs";
import { ask } from "./dialogs";
import { iconOf } from "./icons";

const BASICS: Record<string, Json> = {
  Box: { shape: "box", body: "static", color: "#e8694a" },
  Sphere: { shape: "sphere", body: "static", color: "#3fa7d6" },
  Cylinder: { shape: "cylinder", body: "static", color: "#58b887" },
  Capsule: { shape: "capsule", body: "static", color: "#f2b134" },
  Text: { type: "text", text: "Your text", scale: [1.6, 0.8, 1] },
  Light: { type: "lighting", shape: "sphere", scale: 0.2, color: "#ffe2b0" },
  Spotlight: { type: "lighting", light: { kind: "spot", intensity: 40 } },
  Group: {},
};
const ADDRESSES = {
  link: { label: "Address", help: "Such as https://example.org" },
  portal: { label: "World", help: "A room's alias or link, such as #plaza:example.org" },
};

export function AddTab({ editor }: { editor: Editor }) {
  const addBasic = (name: string, spec: Json) => {
    const place = pick(keysOf(localOf(editor.catalogue.placeAhead(spec))), [
      "translation",
      "rotation",
    ]);
    editor.attempt(editor.add({ name: name.toLowerCase(), ...spec, ...place }));
  };
  return (
    <div class="stack">
      <div class="dropzone">
        <FileButton multiple take={(files) => editor.deliveries.place(files, null)}>
          <Upload /> Choose files
        </FileButton>
        <p class="quiet">
          A model, picture, video or sound. You can also drop or paste one into the world.
        </p>
      </div>
      <h3 class="heading">Basics</h3>
      <div class="tiles">
        {Object.entries(BASICS).map(([name, spec]) => {
          const Icon = iconOf(spec);
          return (
            <button key={name} type="button" onClick={() => addBasic(name, spec)}>
              <Icon /> {name}
            </button>
          );
        })}
      </div>
      <h3 class="heading">Prefabs</h3>
      <Prefabs editor={editor} />
      <p class="quiet">
        {editor.rights.saving ? "" : "A caretaker is hosting, so what you add is not saved."}
      </p>
    </div>
  );
}

function Prefabs({ editor }: { editor: Editor }) {
  const { catalogue, viewer } = editor;
  const [names, setNames] = useState<string[]>([]);
  const [problem, setProblem] = useState("");
  useEffect(() => {
    setProblem("");
    catalogue.names().then(setNames, (error) => setProblem(reasonOf(error)));
  }, [viewer.host?.visit]);
  const add = async (name: string) => {
    const prefab = await catalogue.find(name);
    const submit = (typed: string) => editor.add(catalogue.specFor(prefab, typed));
    if (!prefab.lacks) return submit("");
    ask(`Where does the ${prefab.lacks} lead?`, {
      ...ADDRESSES[prefab.lacks],
      verb: "Add",
      submit,
    });
  };
  return (
    <div class="row prefabs">
      {names.map((name) => (
        <button key={name} type="button" onClick={() => editor.attempt(add(name))}>
          {name}
        </button>
      ))}
      <Problem words={problem} />
    </div>
  );
}
