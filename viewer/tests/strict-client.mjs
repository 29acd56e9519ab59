// matrix-js-sdk with its Rust crypto, as in Element, set to exclude devices that are not
// cross-signed. It judges worldroom's cross-signing for tests/matrix/test_cross_signing.py.
// Each line of standard input is [method, ...arguments], and each line of output its result.

import { createInterface } from "node:readline";
import { ClientEvent, createClient, MatrixEvent } from "matrix-js-sdk";
import {
  decodeRecoveryKey,
  deriveRecoveryKeyFromPassphrase,
  OnlySignedDevicesIsolationMode,
} from "matrix-js-sdk/lib/crypto-api/index.js";

for (const level of ["log", "debug", "info"]) console[level] = () => {};

let client;
let crypto;
let storageKey;

const methods = {
  async logIn(baseUrl, userId, deviceId, accessToken) {
    client?.stopClient();
    const getSecretStorageKey = async ({ keys }) => {
      const [[id, described]] = Object.entries(keys);
      return [id, await storageKey(described)];
    };
    const cryptoCallbacks = { getSecretStorageKey };
    client = createClient({ baseUrl, userId, deviceId, accessToken, cryptoCallbacks });
    await client.initRustCrypto({ useIndexedDB: false });
    crypto = client.getCrypto();
    crypto.setDeviceIsolationMode(new OnlySignedDevicesIsolationMode());
    const synced = new Promise((resolve) => client.once(ClientEvent.Sync, resolve));
    await client.startClient();
    await synced;
  },

  /** Makes an identity and secret storage, and gives the recovery key. */
  async setUpRecovery(passphrase) {
    const made = await crypto.createRecoveryKeyFromPassphrase(passphrase);
    storageKey = () => decodeRecoveryKey(made.encodedPrivateKey);
    await crypto.bootstrapCrossSigning({});
    await crypto.bootstrapSecretStorage({ createSecretStorageKey: async () => made });
    return made.encodedPrivateKey;
  },

  /** Takes the account's keys from secret storage, and says whether they are the right ones. */
  async recover(passphrase) {
    const { key } = await client.getAccountDataFromServer("m.secret_storage.default_key");
    const described = await client.getAccountDataFromServer(`m.secret_storage.key.${key}`);
    const { salt, iterations } = described.passphrase;
    const derived = await deriveRecoveryKeyFromPassphrase(passphrase, salt, iterations);
    storageKey = () => derived;
    if (!(await client.secretStorage.checkKey(derived, described))) return false;
    await crypto.userHasCrossSigningKeys();
    await crypto.bootstrapCrossSigning({});
    return crypto.isCrossSigningReady();
  },

  async isSignedByOwner(userId, deviceId) {
    return (await crypto.getDeviceVerificationStatus(userId, deviceId))?.signedByOwner;
  },

  async say(roomId, text) {
    await client.sendTextMessage(roomId, text);
  },

  /** The room's latest message, or why it is not shown. */
  async read(roomId) {
    const { chunk } = await client.createMessagesRequest(roomId, null, 1, "b");
    const event = new MatrixEvent(chunk[0]);
    await client.decryptEventIfNeeded(event);
    return event.decryptionFailureReason ?? event.getContent().body;
  },
};

for await (const line of createInterface({ input: process.stdin })) {
  const [method, ...rest] = JSON.parse(line);
  process.stdout.write(`${JSON.stringify((await methods[method](...rest)) ?? null)}\n`);
}
process.exit();
