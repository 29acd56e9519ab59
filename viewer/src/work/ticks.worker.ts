/** Answers each message after that many milliseconds. A hidden tab's workers keep their pace. */

addEventListener("message", ({ data }: MessageEvent<number>) => {
  setTimeout(() => postMessage(null), data);
});
