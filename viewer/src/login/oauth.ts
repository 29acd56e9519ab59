/** Matrix's OAuth 2.0 API, on the part of matrix-js-sdk that speaks it. */

import {
  type BearerTokenResponse,
  isValidAuthMetadata,
  OAuth2,
  OAuth2HTTPError,
} from "matrix-js-sdk/lib/oauth/index.js";
import type { Json } from "../wire/json";
import { isSafe } from "./discovery";
import { grantOf, loginOf } from "./grants";
import { ask, Refusal, TIMEOUT_MS } from "./requests";
import { SILENT } from "./silent";
import type { Grant, OAuthClient, StoredLogin } from "./stored";

const ENDPOINTS = ["authorization", "registration", "revocation", "token"] as const;

/** What must last while the browser is at the provider. */
export interface Authorization extends OAuthClient {
  device_id: string;
  code_verifier: string;
}

/** Registers this page, and gives the provider's address to send the browser to. */
export async function begin(
  metadata: Json,
  page: string,
  state: string,
  deviceId?: string,
): Promise<{ url: string; authorization: Authorization }> {
  if (
    !isValidAuthMetadata(metadata) ||
    !ENDPOINTS.every((name) => isSafe(metadata[`${name}_endpoint`]))
  ) {
    throw new Error("The homeserver's login service is set up wrongly. Tell its administrator.");
  }
  const registration = OAuth2.registerClient(
    metadata,
    {
      application_type: "web",
      client_name: "worldroom",
      client_uri: page,
      logo_uri: new URL("icon.svg", page).href,
      redirect_uris: [page],
      grant_types: ["authorization_code", "refresh_token"],
    },
    SILENT,
  );
  const clientId = await answered(registration).catch(() => {
    throw new Error(
      "The homeserver's login service did not register this site. Most take only sites with a public https:// address.",
    );
  });
  const oauth = new OAuth2(metadata, { clientId, deviceId }, SILENT);
  const { deviceId: device_id, codeVerifier: code_verifier } = oauth.context;
  return {
    // In the fragment, the code reaches no web server's log.
    url: await oauth.generateAuthorizationCodeGrantUrl(state, page, "fragment"),
    authorization: { client_id: clientId, metadata, device_id, code_verifier },
  };
}

export async function finish(
  homeserver: string,
  { device_id, code_verifier, ...client }: Authorization,
  page: string,
  code: string,
): Promise<StoredLogin> {
  const oauth = speaker(client, device_id, code_verifier);
  const grant = grantIn(await answered(oauth.completeAuthorizationCodeGrant(code, page)));
  const url = `${homeserver}/_matrix/client/v3/account/whoami`;
  const owner = await ask(url, { token: grant.access_token });
  return { ...loginOf(homeserver, owner, grant), oauth: client };
}

export async function refresh(client: OAuthClient, login: StoredLogin): Promise<Grant> {
  const oauth = speaker(client, login.device_id);
  return grantIn(await answered(oauth.performRefreshTokenGrant(login.refresh_token ?? "")));
}

/** Either token takes the other with it, and the device. */
export function revoke(client: OAuthClient, login: StoredLogin): Promise<void> {
  const kind = login.refresh_token ? "refresh_token" : "access_token";
  return answered(speaker(client, login.device_id).revokeToken(login[kind] ?? "", kind));
}

function speaker({ metadata, client_id }: OAuthClient, deviceId: string, codeVerifier?: string) {
  return new OAuth2(metadata, { clientId: client_id, deviceId, codeVerifier }, SILENT);
}

function grantIn({ access_token, refresh_token, expires_in = 0 }: BearerTokenResponse): Grant {
  return grantOf(access_token, refresh_token, expires_in * 1000);
}

/** The SDK's requests have no time limit, and its errors are not for users. */
async function answered<T>(request: Promise<T>): Promise<T> {
  const late = new Promise<never>((_, reject) => {
    AbortSignal.timeout(TIMEOUT_MS).addEventListener("abort", reject);
  });
  try {
    return await Promise.race([request, late]);
  } catch (error) {
    if (!(error instanceof OAuth2HTTPError)) {
      throw new Error("The homeserver's login service did not answer. Try again in a while.");
    }
    const words = `The homeserver's login service refused: ${error.error_description ?? error.error}`;
    throw new Refusal(words, error.httpStatus ?? 500);
  }
}
