import * as z from 'zod';
import { parseBoolean } from '../../common/values.ts';
import { flag, IchorError, type ReadContext } from '../../sdk/index.ts';
import { looseText } from './wire.ts';

export interface Endpoint {
  /** Up to and including /api2/json. */
  base: string;
  fingerprint?: string;
  caFile?: string;
  insecure: boolean;
  proxy?: string;
}

export interface Login {
  kind: 'password' | 'token';
  /** `user@realm`, or `user@realm!name` for a token. */
  id: string;
  secret: string;
  /** Where the secret came from, since several variables can give it. */
  source: string;
}

export interface Settings {
  /** The host name, to which a stored token is bound. */
  server: string;
  endpoint: Endpoint;
  password?: Login;
  token?: Login;
  ssh?: string;
  /** The id of the token that `ensure-token` has put to use. */
  runToken?: string;
}

type Env = ReadContext['env'];

// An unset `lookup('env', ...)` gives empty text.
const text = looseText.transform((value) => value || undefined).optional();

const variables = z.object({
  proxmox_url: text,
  proxmox_username: text,
  proxmox_password: text,
  proxmox_token_id: text,
  proxmox_token_secret: text,
  proxmox_fingerprint: text,
  proxmox_ca_file: text,
  proxmox_insecure: flag.optional(),
  proxmox_ssh: text,
  proxmox_run_as: text,
});
type Variables = z.output<typeof variables>;

/** Reads `host`, `host:port` or a whole URL. The port is Proxmox's own unless one is written. */
function apiBase(address: string): URL {
  const written = address.includes('://') ? address.trim() : `https://${address.trim()}`;
  const url = URL.canParse(written) ? new URL(written) : undefined;
  if (url?.protocol !== 'https:' || url.username || url.password) {
    throw new IchorError('proxmox_url must be an https address without credentials in it', {
      hint: 'Write it like https://pve.example.com:8006.',
    });
  }
  if (!/^https:\/\/[^/]*:\d+(?:[/?#]|$)/i.test(written)) url.port = '8006';
  return new URL(`${url.origin}${url.pathname.replace(/(\/api2\/json)?\/*$/, '')}/api2/json`);
}

function addressOf(vars: Variables, env: Env): string {
  const host = env.PROXMOX_HOST && `${env.PROXMOX_HOST}${env.PROXMOX_PORT ? `:${env.PROXMOX_PORT}` : ''}`;
  const sshHost = vars.proxmox_ssh?.replace(/^.*@|:\d+$/g, '');
  const address = vars.proxmox_url || env.PM_API_URL || env.PROXMOX_VE_ENDPOINT || env.PROXMOX_URL || host || sshHost;
  if (address) return address;
  throw new IchorError('the address of Proxmox is not set', {
    hint: 'Set proxmox_url in the inventory or PM_API_URL in the environment. To try ichor without one, add --sandbox.',
  });
}

function passwordLogin(source: string, id: string | undefined, secret: string | undefined): Login | undefined {
  if (!secret) return undefined;
  if (id && /^[^!]+@[^!]+$/.test(id)) return { kind: 'password', id, secret, source };
  throw new IchorError(id ? `the Proxmox user name ${id} is not user@realm` : 'a Proxmox password has no user name', {
    hint: 'Set proxmox_username (or PM_USER) to a name like root@pam.',
  });
}

function tokenLogin(
  source: string,
  name: string | undefined,
  secret: string | undefined,
  user?: string,
): Login | undefined {
  if (!secret) return undefined;
  const id = name && user && !name.includes('!') ? `${user}!${name}` : name;
  // Neither value is shown, since one may have been pasted in the other's place.
  if (!id || !/^[^\s=]+@[\w.-]+![\w.-]+$/.test(id)) {
    throw new IchorError('the Proxmox token id is missing or is not user@realm!name', {
      hint: 'Set proxmox_token_id (or PM_API_TOKEN_ID). In a shell, put it in single quotes.',
    });
  }
  if (/^[\x21-\x7e]+$/.test(secret.trim())) return { kind: 'token', id, secret: secret.trim(), source };
  throw new IchorError(`the secret of ${id} holds spaces or control characters`, { hint: 'Copy it again.' });
}

function tokenFromEnv(env: Env, id: string | undefined, user: string | undefined): Login | undefined {
  const [joinedId, joinedSecret = joinedId] = env.PROXMOX_VE_API_TOKEN?.split('=') ?? [];
  return (
    tokenLogin('PM_API_TOKEN_SECRET', id || env.PM_API_TOKEN_ID, env.PM_API_TOKEN_SECRET, user) ??
    tokenLogin('PROXMOX_VE_API_TOKEN', joinedId, joinedSecret) ??
    tokenLogin('PROXMOX_TOKEN_SECRET', id || env.PROXMOX_TOKEN_ID, env.PROXMOX_TOKEN_SECRET, env.PROXMOX_USER || user)
  );
}

/** The environment is read only if the variables hold no secret, as it may be meant for another server. */
function loginsOf(vars: Variables, env: Env): Pick<Settings, 'password' | 'token'> {
  const user = vars.proxmox_username || env.PM_USER || env.PROXMOX_VE_USERNAME || env.PROXMOX_USER;
  if (vars.proxmox_password || vars.proxmox_token_secret) {
    const tokenId = vars.proxmox_token_id || env.PM_API_TOKEN_ID || env.PROXMOX_TOKEN_ID;
    return {
      password: passwordLogin('proxmox_password', user, vars.proxmox_password),
      token: tokenLogin('proxmox_token_secret', tokenId, vars.proxmox_token_secret, user),
    };
  }
  const source = ['PM_PASS', 'PROXMOX_VE_PASSWORD', 'PROXMOX_PASSWORD'].find((name) => env[name]);
  return {
    password: source === undefined ? undefined : passwordLogin(source, user, env[source]),
    token: tokenFromEnv(env, vars.proxmox_token_id, user),
  };
}

function insecureInEnv(env: Env): boolean {
  const insecure = parseBoolean(env.PM_TLS_INSECURE) ?? parseBoolean(env.PROXMOX_VE_INSECURE);
  return insecure ?? parseBoolean(env.PROXMOX_VALIDATE_CERTS) === false;
}

/** The connection variables, with the environment of Terraform's and Ansible's clients behind them. */
export async function readSettings(ctx: ReadContext): Promise<Settings> {
  const { env } = ctx;
  const vars = await ctx.vars.read(variables);
  const base = apiBase(addressOf(vars, env));
  const logins = loginsOf(vars, env);
  for (const login of Object.values(logins)) if (login) ctx.redact(login.secret);
  const endpoint: Endpoint = {
    base: base.href,
    fingerprint: vars.proxmox_fingerprint,
    caFile: vars.proxmox_ca_file || env.PROXMOX_CA_PATH || undefined,
    insecure: vars.proxmox_insecure ?? (!vars.proxmox_ca_file && insecureInEnv(env)),
    proxy: env.PM_PROXY || undefined,
  };
  return { server: base.hostname, endpoint, ...logins, ssh: vars.proxmox_ssh, runToken: vars.proxmox_run_as };
}
