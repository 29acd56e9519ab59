/** Choosing and dropping a model's files, and trying them out before they are used. */

import { useEffect, useRef, useState } from "preact/hooks";
import { reasonOf } from "../errors";

/** The last to come takes the drop, so a dialog takes it from the page behind it. */
const takers: ((files: File[]) => void)[] = [];

/** Gives whether files are being dragged over the page, to land here. */
export function useDrop(take: (files: File[]) => void): boolean {
  const [isOver, setOver] = useState(false);
  const latest = useRef(take);
  latest.current = take;
  useEffect(() => {
    const taker = (files: File[]) => latest.current(files);
    const hear = (event: DragEvent) => {
      if (takers.at(-1) !== taker || !event.dataTransfer?.types.includes("Files")) return;
      event.preventDefault();
      setOver(event.type === "dragover" || (event.type === "dragleave" && !!event.relatedTarget));
      const files = event.type === "drop" ? [...event.dataTransfer.files] : [];
      if (files.length) taker(files);
    };
    const stop = new AbortController();
    for (const type of ["dragover", "dragleave", "drop"] as const) {
      window.addEventListener(type, hear, { signal: stop.signal });
    }
    takers.push(taker);
    return () => {
      takers.splice(takers.indexOf(taker), 1);
      stop.abort();
    };
  }, []);
  return isOver;
}

export interface Trial<Result> {
  /** Null while it is under way, and after a failure. */
  result: Result | null;
  problem: string;
}

/** Only the latest trial counts, and none after the component has gone. */
export function useTrial<Result>() {
  const [trial, setTrial] = useState<Trial<Result>>({ result: null, problem: "" });
  const stop = useRef(new AbortController());
  useEffect(() => () => stop.current.abort(), []);
  const attempt = async (work: (abort: AbortSignal) => Promise<Result>) => {
    stop.current.abort();
    stop.current = new AbortController();
    const { signal } = stop.current;
    setTrial({ result: null, problem: "" });
    const outcome = await work(signal).then(
      (result) => ({ result, problem: "" }),
      (error) => ({ result: null, problem: reasonOf(error) }),
    );
    if (!signal.aborted) setTrial(outcome);
  };
  return { ...trial, attempt };
}

/** A file of the site itself. */
export async function siteFile(path: string, abort: AbortSignal): Promise<File> {
  const response = await fetch(path, { signal: abort }).catch(() => null);
  if (!response?.ok) throw new Error(`this site's ${path} could not be downloaded. Try again.`);
  return new File([await response.blob()], path);
}

export function noDrawing(): never {
  throw new Error("the code for 3D could not be downloaded. Reload the page.");
}
