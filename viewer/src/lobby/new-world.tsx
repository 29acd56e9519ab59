/** The dialog that makes a world. */

import { FolderOpen } from "lucide-preact";
import { useEffect, useState } from "preact/hooks";
import { readModelFile } from "../files/model";
import { worldAddress } from "../matrix/direct/address";
import type { Homeserver } from "../matrix/direct/homeserver";
import { shareable } from "../matrix/references";
import { openDialog } from "../ui/kit/dialog";
import { Field, FileButton, Problem, useErrand } from "../ui/kit/form";
import { createWorld, type Plan } from "./creation";
import { noDrawing, siteFile, useDrop, useTrial } from "./files";

/** Account data, so that it holds on every device: `{version: 1, host}`. */
const REMEMBERED = "dev.worldroom.lobby";

type Scene = Pick<Plan, "scene" | "preview">;

/** With no files, it offers the built-in scene. */
export function openNewWorld(homeserver: Homeserver, files: File[] | null): void {
  openDialog("New world", () => <NewWorld homeserver={homeserver} dropped={files} />);
}

function NewWorld({ homeserver, dropped }: { homeserver: Homeserver; dropped: File[] | null }) {
  const [files, setFiles] = useState(dropped);
  const { result, problem, attempt } = useTrial<Scene>();
  const errand = useErrand();
  const [step, setStep] = useState("");
  const [stop] = useState(new AbortController());
  useEffect(() => () => stop.abort(), []);
  useEffect(() => void attempt((abort) => tryScene(files, abort)), [files]);

  const submit = (event: SubmitEvent & { currentTarget: HTMLFormElement }) => {
    event.preventDefault();
    const choices = choicesIn(new FormData(event.currentTarget));
    errand.run(async () => {
      if (problem) throw new Error("choose another scene first.");
      if (!result) throw new Error("the scene is still being checked. Try again in a moment.");
      const roomId = await createWorld(homeserver, { ...choices, ...result }, (words) => {
        stop.signal.throwIfAborted(); // closing the dialog calls it off, until the room is made
        setStep(words);
      });
      const remembered = { version: 1, host: choices.host };
      await homeserver.writeAccountData(REMEMBERED, remembered).catch(() => {});
      if (!stop.signal.aborted) location.hash = worldAddress(shareable(roomId, homeserver.userId));
    });
  };
  return (
    <form class="new-world" onSubmit={submit}>
      <div class="stack">
        <Settings homeserver={homeserver} suggestedName={nameFor(files)} />
      </div>
      <SceneChoice {...{ files, setFiles, result, problem }} />
      <footer class="row end">
        <Problem words={errand.problem} />
        <p class="quiet" role="status">
          {errand.busy ? step : ""}
        </p>
        <button type="submit" class="primary" aria-disabled={errand.busy || !result}>
          Create world
        </button>
      </footer>
    </form>
  );
}

function Settings(props: { homeserver: Homeserver; suggestedName: string }) {
  const [name, setName] = useState<string | null>(null);
  const [host, setHost] = useState<string | null>(null);
  useEffect(() => {
    props.homeserver.readAccountData(REMEMBERED).then(
      ({ host }) => setHost((typed) => typed ?? (typeof host === "string" ? host : null)),
      () => {},
    );
  }, []);
  return (
    <>
      <Field label="Name">
        <input
          name="name"
          required
          autocomplete="off"
          value={name ?? props.suggestedName}
          onInput={(event) => setName(event.currentTarget.value)}
        />
      </Field>
      <label class="switch">
        <input type="checkbox" name="public" />
        <span>
          Public{" "}
          <small class="quiet">
            Anyone with the link may enter. Otherwise, only those invited.
          </small>
        </span>
      </label>
      <label class="switch">
        <input type="checkbox" name="encrypted" />
        <span>
          Encrypted{" "}
          <small class="quiet">
            Chat, voice and play, but not the scene or what is saved. It cannot be turned off.
          </small>
        </span>
      </label>
      <Field
        label="Host bot (optional)"
        help="An account that runs “worldroom host”. It keeps the world alive."
      >
        <input
          name="host"
          placeholder="@bot:example.org"
          autocomplete="off"
          autocapitalize="none"
          spellcheck={false}
          value={host ?? ""}
          onInput={(event) => setHost(event.currentTarget.value)}
        />
      </Field>
    </>
  );
}

function SceneChoice(props: {
  files: File[] | null;
  setFiles(files: File[] | null): void;
  result: Scene | null;
  problem: string;
}) {
  const { files, setFiles, result, problem } = props;
  const isOver = useDrop(setFiles);
  const [picture, setPicture] = useState("");
  useEffect(() => {
    const address = result?.preview ? URL.createObjectURL(result.preview) : "";
    setPicture(address);
    return () => URL.revokeObjectURL(address);
  }, [result]);
  const chosen = files ? result?.scene.name : "The built-in plaza";
  return (
    <div class="stack">
      <div class={`stand ${isOver ? "over" : ""}`}>
        {picture && <img src={picture} alt="The scene" />}
        <Problem words={problem} />
        <p role="status" class={picture ? "caption" : "quiet"}>
          {result ? chosen : problem ? "" : "Checking the scene…"}
        </p>
      </div>
      <div class="row">
        <FileButton multiple take={setFiles}>
          <FolderOpen /> Choose a scene
        </FileButton>
        {files && (
          <button type="button" onClick={() => setFiles(null)}>
            Use the plaza
          </button>
        )}
      </div>
      <p class="quiet">Or drop one here: a .glb, a .gltf with its files, or a .zip.</p>
    </div>
  );
}

async function tryScene(files: File[] | null, abort: AbortSignal): Promise<Scene> {
  const scene = await readModelFile(files ?? [await siteFile("default-scene.glb", abort)]);
  const { shootScene } = await import("./scene-shot").catch(noDrawing);
  return { scene, preview: await shootScene(scene, abort) };
}

function choicesIn(form: FormData) {
  const text = (key: string) => String(form.get(key)).trim();
  const [isPublic, isEncrypted] = [form.has("public"), form.has("encrypted")];
  return { name: text("name"), host: text("host"), isPublic, isEncrypted };
}

function nameFor(files: File[] | null): string {
  const stems = (files ?? []).map(({ name }) => /^(.+)\.(glb|gltf|zip)$/i.exec(name)?.[1]);
  const words = stems.find(Boolean)?.replace(/[_\s-]+/g, " ") ?? "";
  return words.charAt(0).toUpperCase() + words.slice(1);
}
