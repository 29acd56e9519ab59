import { reasonOf } from "../errors";
import { type Order, type Reply, run } from "./jobs";

addEventListener("message", async ({ data }: MessageEvent<Order>) => {
  const { id } = data;
  try {
    const { answer, moved } = await run(data);
    postMessage({ id, answer } satisfies Reply, { transfer: moved });
  } catch (error) {
    postMessage({ id, problem: reasonOf(error) } satisfies Reply);
  }
});
