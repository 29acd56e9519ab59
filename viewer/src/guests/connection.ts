/** The served connection of someone with no Matrix account. The host bot speaks for them. */

import type { Loss } from "../matrix/connection";
import { ServedConnection } from "../matrix/served";
import { FOLDER, knock, UNREACHABLE } from "./door";

const needsAccount = (what: string) => Promise.reject(new Error(`guests cannot ${what}`));

export class GuestConnection extends ServedConnection {
  override readonly kind = "guest";

  constructor(
    private readonly credential: string,
    private readonly name: string,
  ) {
    super(credential, FOLDER);
  }

  override lookUp = () => needsAccount("go to other worlds");
  override travel = () => needsAccount("go to other worlds");
  override postPhoto = () => needsAccount("post photos");
  override setIgnored = () => needsAccount("keep a list in Matrix");
  override expel = () => needsAccount("put people out");
  override writeState = () => needsAccount("change the room");

  protected override socketQuery(): Record<string, string> {
    return { name: this.name };
  }

  protected override async whyClosed(): Promise<Loss> {
    const answer = await knock(this.credential, this.name);
    if (!("code" in answer)) return { ...UNREACHABLE, title: "The connection was lost" };
    if (answer.code !== "guest-name") return answer;
    return { ...answer, way: { label: "Choose a name", go: () => location.reload() } };
  }
}
