/**
 * An OpenID provider on loopback, on the oidc-provider library: `node provider.mjs SYNAPSE SECRET`.
 * It prints its URL, and stops when its input closes.
 *
 * For single sign-on, Synapse is its client. For Matrix's OAuth API it stands where
 * matrix-authentication-service would, and so also tells Synapse of users and devices, and answers
 * introspection as Synapse asks for it.
 */

import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import Provider from "oidc-provider";

const [synapse, secret] = process.argv.slice(2);
const TOKEN_LIFETIME_S = 4;
const MATRIX = "urn:matrix:client";
const INTROSPECTION = "/oauth2/introspect";
const FORM = `<!doctype html><title>Provider</title><form method="post">
<label>Name <input name="name"></label><button>Allow</button><button name="deny">Deny</button>`;

const server = createServer().listen(0, "127.0.0.1");
await once(server, "listening");
const issuer = `http://127.0.0.1:${server.address().port}`;

const provider = new Provider(issuer, {
  clients: [
    {
      client_id: "synapse",
      client_secret: secret,
      redirect_uris: [`${synapse}/_synapse/client/oidc/callback`],
    },
  ],
  discovery: { account_management_uri: `${issuer}/account` },
  routes: { introspection: INTROSPECTION },
  features: {
    // The library's own pages load a font from another site.
    devInteractions: { enabled: false },
    rpInitiatedLogout: { enabled: false },
    deviceFlow: {
      enabled: true,
      userCodeInputSource: (ctx, form) => Object.assign(ctx, { type: "html", body: form }),
      userCodeConfirmSource: (ctx, form) => Object.assign(ctx, { type: "html", body: form }),
      successSource: (ctx) => Object.assign(ctx, { body: "Done" }),
    },
    registration: { enabled: true },
    revocation: { enabled: true },
    introspection: { enabled: true },
    // Matrix's scopes name a device, so they cannot be listed beforehand.
    resourceIndicators: {
      defaultResource: (_, client) => (client.clientId === "synapse" ? undefined : MATRIX),
      useGrantedResource: () => true,
      getResourceServerInfo: ({ oidc: { params, entities } }) => ({
        scope: params.scope ?? scopeOf(entities),
      }),
    },
  },
  renderError(ctx, error) {
    ctx.body = error;
  },
  findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub }) }),
  issueRefreshToken: (_, client) => client.grantTypeAllowed("refresh_token"),
  // A refresh token that comes a second time ends the whole login.
  rotateRefreshToken: true,
  expiresWithSession: () => false,
  ttl: { AccessToken: (_, __, client) => (client.clientId === "synapse" ? 60 : TOKEN_LIFETIME_S) },
});

provider.use(async (ctx, next) => {
  if (ctx.path.startsWith("/interaction/")) return interact(ctx);
  // Matrix has pages register themselves, which the library does not expect.
  if (ctx.path === "/reg") {
    ctx.set({ "Access-Control-Allow-Origin": "*", "Access-Control-Allow-Headers": "*" });
    if (ctx.method === "OPTIONS") return Object.assign(ctx, { status: 204 });
  }
  if (ctx.path === "/device/auth") {
    await next();
    return Object.assign(ctx.body, { interval: 0.2 }); // or a client waits 5 s between polls
  }
  if (ctx.path !== INTROSPECTION) return next();
  if (ctx.get("Authorization") === `Bearer ${secret}`) {
    ctx.req.headers.authorization = `Basic ${btoa(`synapse:${secret}`)}`;
  }
  await next();
  const { active, sub, exp } = ctx.body;
  const left = Math.max(0, Math.floor(exp - Date.now() / 1000));
  if (active) Object.assign(ctx.body, { username: sub, expires_in: left });
});

function scopeOf({ AuthorizationCode, RefreshToken, DeviceCode }) {
  const source = AuthorizationCode ?? RefreshToken ?? DeviceCode;
  return source.scope ?? source.params.scope;
}

async function interact(ctx) {
  const { params } = await provider.interactionDetails(ctx.req, ctx.res);
  if (ctx.method === "GET") return Object.assign(ctx, { type: "html", body: FORM });
  const form = new URLSearchParams(await text(ctx.req));
  const result = form.has("deny")
    ? { error: "access_denied" }
    : await allow(form.get("name"), params);
  ctx.status = 303;
  ctx.redirect(await provider.interactionResult(ctx.req, ctx.res, result));
}

async function allow(accountId, { client_id: clientId, scope }) {
  const grant = new provider.Grant({ accountId, clientId });
  const [, device] = /urn:matrix:client:device:(\S+)/.exec(scope) ?? [];
  if (device) {
    grant.addResourceScope(MATRIX, scope);
    await tellSynapse("provision_user", { localpart: accountId });
    await tellSynapse("upsert_device", { localpart: accountId, device_id: device });
  } else {
    grant.addOIDCScope(scope);
  }
  return { login: { accountId }, consent: { grantId: await grant.save() } };
}

async function tellSynapse(what, body) {
  const response = await fetch(`${synapse}/_synapse/mas/${what}`, {
    method: "POST",
    headers: { Authorization: `Bearer ${secret}`, "Content-Type": "application/json" },
    body: JSON.stringify(body),
  });
  if (!response.ok) throw new Error(await response.text());
}

provider.on("server_error", (_, error) => console.error(error));
server.on("request", provider.callback());
process.stdin.on("end", () => process.exit()).resume();
console.log(issuer);
