// Mint sessions for a keymoat gateway that has admit.yaml. Needs jose, and Node.js 22.18 or later.
//
//     node control_plane.mts                                      # once: makes the two key files
//     node control_plane.mts alice@acme.example/run-1 acme/web    # prints a token
import { randomUUID } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { SignJWT, exportJWK, generateKeyPair, importJWK } from "jose";

// The private key stays with the control plane. The gateway gets jwks.json.
async function makeKeys(): Promise<void> {
  const { privateKey, publicKey } = await generateKeyPair("EdDSA", { extractable: true });
  const kid = randomUUID();
  const secret = JSON.stringify({ ...(await exportJWK(privateKey)), kid });
  writeFileSync("private.json", secret, { mode: 0o600, flag: "wx" });
  writeFileSync("jwks.json", JSON.stringify({ keys: [{ ...(await exportJWK(publicKey)), kid }] }));
}

async function mint(client: string, repo: string): Promise<string> {
  const jwk = JSON.parse(readFileSync("private.json", "utf8"));
  return new SignJWT({ iss: "https://control.example.com", aud: "keymoat", sub: client, repo })
    .setProtectedHeader({ alg: "EdDSA", kid: jwk.kid })
    .setIssuedAt()
    .setExpirationTime("1h")
    .setJti(randomUUID())
    .sign(await importJWK(jwk, "EdDSA"));
}

const [client, repo] = process.argv.slice(2);
if (client) console.log(await mint(client, repo));
else await makeKeys();
