// Downloads by the host itself, with its own curl or wget, so that nothing large passes through the controller.
import { z } from 'zod';
import { expandedPath, sh } from '../../../lib/clients/host/index.ts';
import { flag, timeLimit } from '../../../lib/sdk/index.ts';
import { path, text } from './params.ts';

const oneLine = text.refine((value) => !/[\r\n]/.test(value), 'it must be one line');

export const address = oneLine
  .transform((url) => url.trim())
  .refine(
    (url) => /^(https?|ftp|file):\/\//.test(url) && URL.canParse(url),
    'it must be an http, https, ftp or file URL',
  );

export const downloadParams = {
  headers: z
    .record(z.string().regex(/^[\w-]+$/, 'it must be the name of a header'), oneLine)
    .default({})
    .describe('Headers to send.'),
  url_username: oneLine.optional().describe('The user for basic authentication.'),
  url_password: oneLine.optional().describe('The password.'),
  force_basic_auth: flag.default(false).describe('Send them at once, without waiting to be asked.'),
  validate_certs: flag.default(true).describe("Whether the server's certificate is checked."),
  client_cert: path.optional().describe('A file on the host with our certificate, and perhaps its key.'),
  client_key: path.optional().describe('A file on the host with that key.'),
  use_proxy: flag.default(true).describe("Whether the host's `https_proxy` and its like apply."),
  use_netrc: flag.default(true).describe('Whether `~/.netrc` on the host applies.'),
  http_agent: oneLine.default('ansible-httpget').describe('The User-Agent header.'),
  timeout: timeLimit.default(10).describe('The most seconds of silence from the server.'),
};

export type Download = z.output<z.ZodObject<typeof downloadParams>> & { url: string };

export const plainDownload = (url: string, validate_certs = true): Download => ({
  ...z.object(downloadParams).parse({}),
  url,
  validate_certs,
});

export const TRANSFER = { timeoutMs: 6 * 3_600_000 };

/** Makes the folder `$d`, which goes when the script ends. /tmp may be in memory, and so too small. */
export function scratchScript(parent = '/var/tmp'): string {
  return `d=$(mktemp -d ${expandedPath(`${parent}/ichor.XXXXXX`)}) || exit
trap 'chmod -R u+rwX -- "$d"; rm -rf -- "$d"' EXIT; trap 'exit 143' HUP INT TERM PIPE\n`;
}

type Settings = [name: string, value: string | number | boolean | undefined][];

const headersOf = ({ headers }: Download): Settings =>
  Object.entries(headers).map(([name, value]) => ['header', `${name}: ${value}`]);

function curlSettings(wanted: Download): string {
  const { url_username: user, url_password: password = '', timeout } = wanted;
  const settings: Settings = [
    ['url', new URL(wanted.url).href],
    ['user-agent', wanted.http_agent],
    ['user', user && `${user}:${password}`],
    ['anyauth', user !== undefined && !wanted.force_basic_auth],
    ['insecure', !wanted.validate_certs],
    ['cert', wanted.client_cert],
    ['key', wanted.client_key],
    ['noproxy', !wanted.use_proxy && '*'],
    ['netrc-optional', wanted.use_netrc],
    ['connect-timeout', Math.ceil(timeout)],
    ['speed-time', Math.ceil(timeout)],
    ...headersOf(wanted),
  ];
  return settings
    .flatMap(([name, value]) =>
      value ? (value === true ? name : `${name} = "${String(value).replace(/["\\]/g, '\\$&')}"`) : [],
    )
    .join('\n');
}

function wgetSettings(wanted: Download): string {
  const settings: Settings = [
    ['user_agent', wanted.http_agent],
    ['user', wanted.url_username],
    ['password', wanted.url_password],
    ['auth_no_challenge', wanted.force_basic_auth && 'on'],
    ['check_certificate', !wanted.validate_certs && 'off'],
    ['certificate', wanted.client_cert],
    ['private_key', wanted.client_key],
    ['use_proxy', !wanted.use_proxy && 'off'],
    ['netrc', !wanted.use_netrc && 'off'],
    ['timeout', wanted.timeout],
    ...headersOf(wanted),
  ];
  return settings.flatMap(([name, value]) => (value ? `${name} = ${value}` : [])).join('\n');
}

/**
 * Downloads to `$d/file`, and leaves the answers' heads in `$d/heads` and the last status in `$status`. It ends the script
 * on any but a success or "not modified". Settings go in a file, since a command line would show their secrets.
 */
export function downloadScript(wanted: Download): string {
  return `${sh`if command -v curl >/dev/null; then
  printf '%s\n' ${curlSettings(wanted)} > "$d/settings"
  curl -q -sS -g -L --max-redirs 10 -K "$d/settings" -D "$d/heads" -o "$d/file"; code=$?
elif command -v wget >/dev/null; then
  printf '%s\n' ${wgetSettings(wanted)} > "$d/settings"; printf '%s\n' ${new URL(wanted.url).href} > "$d/url"
  wget --config="$d/settings" --no-hsts --tries=1 -S -o "$d/heads" -O "$d/file" -i "$d/url"; code=$?
  [ $code = 0 ] || [ $code = 8 ] || tail -n 3 "$d/heads" >&2
else echo 'it has neither curl nor wget' >&2; exit 1; fi`}
status=$(sed -n 's/^ *HTTP\\/[0-9.]* \\([0-9]*\\).*/\\1/p' "$d/heads" 2>/dev/null | tail -n 1)
case $status in 304) ;; [345]??) echo "HTTP Error $status" >&2; exit 1 ;; *) [ $code = 0 ] || exit $code ;; esac
[ -e "$d/file" ] || : > "$d/file"\n`;
}
