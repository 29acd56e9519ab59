/** Which servers a room's `m.room.server_acl` lets take part. Letter case does not count. */

import type { Json } from "../wire/json";

export const SERVER_ACL = "m.room.server_acl";
const OCTET = "(25[0-5]|2[0-4]\\d|1\\d\\d|[1-9]?\\d)";
const IP_LITERAL = new RegExp(`^\\[|^(${OCTET}\\.){3}${OCTET}$`);

export class ServerAcl {
  private readonly allow: string[];
  private readonly deny: string[];
  private readonly allowsIpLiterals: boolean;
  private readonly verdicts = new Map<string, boolean>();

  constructor(content: Json) {
    this.allow = globsIn(content.allow);
    this.deny = globsIn(content.deny);
    this.allowsIpLiterals = content.allow_ip_literals !== false;
  }

  allows(userId: string): boolean {
    const server = userId.slice(userId.indexOf(":") + 1);
    const verdict = this.verdicts.get(server) ?? this.judge(server.replace(/:\d+$/, ""));
    this.verdicts.set(server, verdict);
    return verdict;
  }

  private judge(host: string): boolean {
    if (!this.allowsIpLiterals && IP_LITERAL.test(host)) return false;
    const name = host.toLowerCase();
    const fits = (glob: string) => matches(glob, name);
    return !this.deny.some(fits) && this.allow.some(fits);
  }
}

function globsIn(listed: unknown): string[] {
  const texts = Array.isArray(listed) ? listed.filter((each) => typeof each === "string") : [];
  return texts.filter((each) => /^[!-~]*$/.test(each)).map((each) => each.toLowerCase());
}

/** It goes back only to the last `*`, where a regular expression could take years. */
function matches(glob: string, name: string): boolean {
  let [inGlob, inName, afterStar, starEnd] = [0, 0, -1, 0];
  while (inName < name.length) {
    if (glob[inGlob] === "*") {
      afterStar = ++inGlob;
      starEnd = inName;
    } else if (glob[inGlob] === "?" || glob[inGlob] === name[inName]) {
      inGlob++;
      inName++;
    } else if (afterStar < 0) {
      return false;
    } else {
      inGlob = afterStar;
      inName = ++starEnd;
    }
  }
  return /^\**$/.test(glob.slice(inGlob));
}
