import { randomId } from "../../ids";
import { sha256 } from "../sha256";

/** The second half ties the ID to the account, so that nobody can squat on it. */
export async function newVisit(userId: string): Promise<string> {
  const nonce = randomId().slice(0, 8);
  return nonce + (await sha256(new TextEncoder().encode(`${nonce} ${userId}`).buffer)).slice(0, 8);
}
