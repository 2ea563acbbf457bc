// The SDK does discovery, registration, PKCE and the token requests. This chooses the grant, and keeps what it yields.
import {
  type AuthProvider,
  auth,
  ClientCredentialsProvider,
  CrossAppAccessProvider,
  computeScopeUnion,
  extractWWWAuthenticateParams,
  type FetchLike,
  type OAuthClientProvider,
  type OAuthDiscoveryState,
  OAuthError,
  PrivateKeyJwtProvider,
  requestJwtAuthorizationGrant,
} from "@modelcontextprotocol/client";
import type { McpOAuthSettings } from "../../config/settings.js";
import { atMost, Fetcher } from "../../gateway/fetcher.js";
import { LoginNeeded } from "./faults.js";
import type { HttpLaunch } from "./launch.js";
import { type Login, readLogin, updateLogin } from "./logins.js";

const MOST_REPLY_BYTES = 1_000_000;
const REPLY_MS = 30_000;
const NO_TOKEN = "HTTP 401; give it a token with bearer_token_env_var or headers if it has no OAuth";

/** A person's browser, which only `retinue mcp login` has. */
export interface Browser {
  redirectUrl: string;
  state: string;
  /** Resolves with the parameters that the person comes back with. */
  visit(url: URL): Promise<URLSearchParams>;
}

type Challenge = Pick<ReturnType<typeof extractWWWAuthenticateParams>, "scope" | "resourceMetadataUrl">;

/**
 * Metadata must name the issuer that it was fetched for. The SDK's own check turns away servers of the 2025-03-26
 * protocol, which name none and may use any path of their own origin.
 */
function checkIssuer({
  authorizationServerUrl,
  authorizationServerMetadata,
  resourceMetadata,
}: OAuthDiscoveryState): void {
  if (!authorizationServerMetadata) return;
  const expected = new URL(authorizationServerUrl);
  const named = new URL(authorizationServerMetadata.issuer);
  const identity = (url: URL): string => (resourceMetadata ? url.href.replace(/\/$/, "") : url.origin);
  if (identity(named) !== identity(expected))
    throw new Error(`its authorization server at ${expected} claims to be ${named}`);
}

/** For the grants that need no person. Their tokens stay in memory. */
function unattended(oauth: McpOAuthSettings, fetchFn: FetchLike): OAuthClientProvider | undefined {
  const { client_id: clientId = "", client_secret: clientSecret = "", private_key: privateKey } = oauth;
  const shared = { clientId, expectedIssuer: oauth.issuer, scope: oauth.scopes?.join(" "), logger: {} };
  if (oauth.grant === "client_credentials") {
    return privateKey
      ? new PrivateKeyJwtProvider({ ...shared, privateKey, algorithm: oauth.algorithm ?? "RS256" })
      : new ClientCredentialsProvider({ ...shared, clientSecret });
  }
  if (oauth.grant !== "id_token") return undefined;
  const { idp_token_url: tokenEndpoint = "", idp_client_id = clientId, id_token: idToken = "" } = oauth;
  const identity = { tokenEndpoint, clientId: idp_client_id, idToken, fetchFn };
  return new CrossAppAccessProvider({
    ...shared,
    clientSecret,
    assertion: async ({ authorizationServerUrl: audience, resourceUrl: resource, scope }) =>
      (await requestJwtAuthorizationGrant({ ...identity, audience, resource, scope })).jwtAuthGrant,
  });
}

/** What a transport asks for its token, and turns to when the server refuses it. */
export class Credentials implements AuthProvider {
  /** Whether it got a token that it did not start with. */
  hasRenewed = false;
  readonly #fetcher: Fetcher;
  readonly #unattended: OAuthClientProvider | undefined;
  #renewing: Promise<void> | undefined;

  constructor(
    private readonly server: string,
    private readonly launch: HttpLaunch,
    private readonly onToken: (token: string) => void,
    private readonly browser?: Browser,
  ) {
    this.#fetcher = new Fetcher(launch.env);
    this.#unattended = unattended(launch.oauth, this.#fetch);
  }

  async token(): Promise<string | undefined> {
    // Logging in again must not be cut short by the token that it is to replace.
    if (this.browser && !this.hasRenewed) return undefined;
    const token = ((await this.#unattended?.tokens()) ?? this.#stored().tokens)?.access_token;
    if (token) this.onToken(token);
    return token;
  }

  onUnauthorized({ response }: { response: Response }): Promise<void> {
    return this.renew(extractWWWAuthenticateParams(response));
  }

  /** One at a time, since a refresh token may be good for one use. */
  renew(challenge: Challenge): Promise<void> {
    this.#renewing ??= this.#authorize(challenge).finally(() => {
      this.#renewing = undefined;
      return this.#fetcher.close();
    });
    return this.#renewing;
  }

  /** Notes a scope that the server asks for, and gives the error that says so. */
  lacks(scope: string | undefined): LoginNeeded {
    const { loginFile } = this.launch;
    const { wanted, tokens } = this.#stored();
    if (loginFile) updateLogin(loginFile, { wanted: computeScopeUnion(wanted, tokens?.scope, scope) });
    return new LoginNeeded(this.server, `the present one lacks the scope ${scope ?? "for this"}`);
  }

  /** Without the server's own headers, which are not for its authorization server. */
  readonly #fetch: FetchLike = (url, init) =>
    this.#fetcher.fetch(url, { ...init, signal: AbortSignal.timeout(REPLY_MS) }, atMost(MOST_REPLY_BYTES));

  /** Read each time: another process may have logged in, or used up the refresh token. */
  #stored(): Login {
    return this.launch.loginFile ? readLogin(this.launch.loginFile) : {};
  }

  async #authorize({ resourceMetadataUrl, scope: asked }: Challenge): Promise<void> {
    const { url: serverUrl, oauth } = this.launch;
    const stored = this.#stored();
    const scope = computeScopeUnion(oauth.scopes?.join(" "), stored.wanted, asked);
    const options = { serverUrl, resourceMetadataUrl, scope, fetchFn: this.#fetch };
    const checkedHere = { ...options, skipIssuerMetadataValidation: true };
    if (this.#unattended) await auth(this.#unattended, options);
    else if (this.browser) await this.#logIn(this.browser, checkedHere);
    else await this.#refresh(stored, checkedHere);
    this.hasRenewed = true;
  }

  async #logIn(browser: Browser, options: Parameters<typeof auth>[1]): Promise<void> {
    let answer = new URLSearchParams();
    const provider = this.#provider({}, async (url) => {
      answer = await browser.visit(url);
    });
    await auth(provider, options);
    await auth(provider, {
      ...options,
      authorizationCode: answer.get("code") ?? "",
      iss: answer.get("iss") ?? undefined,
    });
  }

  async #refresh(stored: Login, options: Parameters<typeof auth>[1]): Promise<void> {
    const needed = new LoginNeeded(this.server, stored.tokens ? "the last one has expired" : NO_TOKEN);
    if (!stored.tokens?.refresh_token) throw needed;
    await auth(
      this.#provider(stored, () => Promise.reject(needed)),
      options,
    ).catch((error) => {
      if (this.#stored().tokens?.access_token !== stored.tokens?.access_token) return;
      throw error instanceof OAuthError ? needed : error;
    });
  }

  /** Nothing is stored until there are tokens, so a login that fails leaves the last one as it was. */
  #provider(login: Login, visit: (url: URL) => Promise<void>): OAuthClientProvider {
    const { oauth, loginFile } = this.launch;
    const { client_id, client_secret, issuer } = oauth;
    const redirectUrl = this.browser?.redirectUrl ?? "http://localhost/callback";
    let client = client_id ? { client_id, client_secret, issuer: issuer ?? login.client?.issuer } : login.client;
    let verifier = "";
    let discovered: OAuthDiscoveryState | undefined;
    return {
      redirectUrl,
      sdkLogger: {},
      clientMetadataUrl: oauth.client_metadata_url,
      clientMetadata: {
        client_name: "Retinue",
        redirect_uris: [redirectUrl],
        grant_types: ["authorization_code", "refresh_token"],
        response_types: ["code"],
      },
      state: () => this.browser?.state ?? "",
      clientInformation: () => client,
      saveClientInformation(given) {
        client = given;
      },
      tokens: () => login.tokens,
      saveTokens: (tokens) => void (loginFile && updateLogin(loginFile, { client, tokens })),
      redirectToAuthorization: visit,
      codeVerifier: () => verifier,
      saveCodeVerifier(given) {
        verifier = given;
      },
      discoveryState: () => discovered,
      saveDiscoveryState(given) {
        checkIssuer(given);
        discovered = given;
      },
    };
  }
}
