/** The dialog in which one tries an avatar on, and saves it as `worldroom set-avatar` does. */

import { FolderOpen } from "lucide-preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { reasonOf } from "../errors";
import { type ModelFile, readModelFile } from "../files/model";
import { type Homeserver, Refused } from "../matrix/direct/homeserver";
import { download, upload } from "../matrix/direct/media";
import { WORLD } from "../matrix/direct/state";
import { tintOf } from "../tint";
import { openDialog } from "../ui/kit/dialog";
import { FileButton, Problem, useErrand } from "../ui/kit/form";
import { noDrawing, siteFile, useDrop, useTrial } from "./files";
import type { Home } from "./home";
import type { Turntable } from "./turntable";

const ACCOUNT_DATA = "dev.worldroom.avatar";
const MAX_BYTES = 64 * 2 ** 20;
/** Synapse takes ten events at once. Other worlds get the avatar when they are next entered. */
const WORLDS_TOLD = 5;

type Choice = File[] | "default" | "current";

interface Outfit {
  bytes: ArrayBuffer;
  words: string;
  isDefault: boolean;
  /** If it has yet to be uploaded. */
  file?: ModelFile;
}

export function openAvatar(home: Home, saved: (words: string) => void): void {
  openDialog("Your avatar", (close) => (
    <Fitting
      home={home}
      done={(words) => {
        close();
        saved(words);
      }}
    />
  ));
}

function Fitting({ home, done }: { home: Home; done(words: string): void }) {
  const [choice, setChoice] = useState<Choice>("current");
  const { canvas, turn, result, problem } = useTurntable(home.homeserver, choice);
  const isOver = useDrop(setChoice);
  const errand = useErrand();
  const isReady = result !== null && choice !== "current";
  const save = async () => {
    await saveAvatar(home, result?.file);
    done(result?.file ? "Your avatar is saved." : "You wear the default avatar again.");
  };
  return (
    <div class="stack">
      <div class={`stand tall ${isOver ? "over" : ""}`}>
        <canvas ref={canvas} role="img" aria-label="The avatar, as others will see it" />
        <Problem words={problem} />
        <p role="status" class={result ? "caption" : "quiet"}>
          {result?.words ?? (problem ? "" : "Trying it on…")}
        </p>
      </div>
      <label class="turn quiet">
        Turn
        <input
          type="range"
          {...{ min: -180, max: 180, step: 15, defaultValue: "0" }}
          onInput={(event) => turn(event.currentTarget.valueAsNumber)}
        />
      </label>
      <div class="row">
        <FileButton multiple take={setChoice}>
          <FolderOpen /> Choose a file
        </FileButton>
        <button type="button" onClick={() => setChoice("default")}>
          Use the default
        </button>
      </div>
      <p class="quiet">Or drop one here: a .vrm, or a .glb from Hubs, Mixamo or elsewhere.</p>
      <Problem words={errand.problem} />
      <div class="row end">
        <button
          type="button"
          class="primary"
          aria-disabled={!isReady || errand.busy}
          onClick={() => isReady && errand.run(save)}
        >
          {errand.busy ? "Saving…" : "Wear it"}
        </button>
      </div>
    </div>
  );
}

function useTurntable(homeserver: Homeserver, choice: Choice) {
  const canvas = useRef<HTMLCanvasElement>(null);
  const table = useRef<Turntable | null>(null);
  const { result, problem, attempt } = useTrial<Outfit>();
  useEffect(() => () => table.current?.close(), []);
  useEffect(() => {
    table.current?.takeOff();
    attempt(async (abort) => {
      const [outfit, { Turntable }] = await Promise.all([
        outfitFor(homeserver, choice, abort),
        import("./turntable").catch(noDrawing),
      ]);
      abort.throwIfAborted();
      table.current ??= new Turntable(canvas.current as HTMLCanvasElement);
      const tint = outfit.isDefault ? tintOf(homeserver.userId) : null;
      await table.current.wear(outfit.bytes, tint, abort).catch((error) => {
        const which = outfit.file ? `“${outfit.file.name}”` : "your avatar";
        throw new Error(`${which} cannot be worn: ${reasonOf(error)}`);
      });
      return outfit;
    });
  }, [choice]);
  const turn = (degrees: number) => {
    if (table.current) table.current.angle = (degrees * Math.PI) / 180;
  };
  return { canvas, turn, result, problem };
}

async function outfitFor(homeserver: Homeserver, choice: Choice, abort: AbortSignal) {
  if (Array.isArray(choice)) {
    const file = await readModelFile(choice, MAX_BYTES);
    return { bytes: file.bytes, words: `${file.name}, not saved yet`, isDefault: false, file };
  }
  const url = choice === "current" && (await homeserver.readAccountData(ACCOUNT_DATA)).avatar_url;
  if (typeof url === "string" && url) {
    const options = { maxBytes: MAX_BYTES, abort };
    const bytes = await download(homeserver.login, url, options).catch((error) => {
      throw new Error(`your avatar could not be downloaded: ${reasonOf(error)}`);
    });
    return { bytes, words: "What you wear now", isDefault: false } as Outfit;
  }
  const bytes = await (await siteFile("default-avatar.glb", abort)).arrayBuffer();
  const words =
    choice === "current" ? "The default, which you wear now" : "The default, not saved yet";
  return { bytes, words, isDefault: true } as Outfit;
}

/** With no file, it is the default again, for which the URL is empty. */
async function saveAvatar(home: Home, file: ModelFile | undefined): Promise<void> {
  const { homeserver } = home;
  const blob = file && new Blob([file.bytes], { type: file.mediaType });
  const content = { avatar_url: blob ? await upload(homeserver.login, blob, file.name) : "" };
  await homeserver.writeAccountData(ACCOUNT_DATA, { ...content, chosen_at: Date.now() });
  // Where one stands now, in another tab, it shows at once.
  const isInside = (roomId: string) =>
    [home.census.presence(roomId)].flat().includes(homeserver.userId);
  const roomIds = (home.rooms?.worlds ?? []).map(({ roomId }) => roomId);
  roomIds.sort((a, b) => Number(isInside(b)) - Number(isInside(a)));
  for (const roomId of roomIds.slice(0, WORLDS_TOLD)) {
    try {
      await homeserver.writeEvent(roomId, `${WORLD}.member`, homeserver.userId, content);
    } catch (error) {
      if (!(error instanceof Refused)) return; // else this room does not let members choose
    }
  }
}
