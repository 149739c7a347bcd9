// What is said to apt and dpkg, and what they answer.

import type { HostReader, HostWriter, RunResult } from '../../../lib/clients/host/index.ts';
import { expandedPath, sh } from '../../../lib/clients/host/index.ts';
import { valueAt } from '../../../lib/common/values.ts';
import type { ReadContext } from '../../../lib/sdk/index.ts';
import { IchorError, NotYet, withFields } from '../../../lib/sdk/index.ts';
import { AS_ADMINISTRATOR, linesOf } from '../support/command.ts';
import { downloadScript, plainDownload, scratchScript, TRANSFER } from '../support/download.ts';
import { pause } from '../support/waiting.ts';
import type { AptParams } from './apt-params.ts';

export interface Installed {
  name: string;
  architecture: string;
  /** Otherwise only its configuration files are left, or a broken half. */
  isWhole: boolean;
  version: string;
  provides: string[];
  /** apt may remove it once nothing needs it. */
  isAutomatic: boolean;
}

export interface PackageState {
  installed: Installed[];
  /** Both in the host's seconds. */
  now: number;
  refreshedAt: number;
}

/** One line of a simulation. */
export interface Step {
  name: string;
  from?: string;
  to?: string;
}

const [NO_APT, NO_INDEX] = [45, 46];
const FIELDS = ['Package', 'Architecture', 'db:Status-Status', 'Version', 'Provides'];
const PREAMBLE = `${AS_ADMINISTRATOR}export DEBIAN_FRONTEND=noninteractive DEBIAN_PRIORITY=critical\n`;

/** Undefined on a host without apt. */
export async function readPackages(host: HostReader): Promise<PackageState | undefined> {
  const script = String.raw`command -v apt-get >/dev/null || exit ${NO_APT}
date +%s; stat -c %Y /var/lib/apt/periodic/update-success-stamp 2>/dev/null || stat -c %Y /var/lib/apt/lists
dpkg-query -W -f '${FIELDS.map((field) => `\${${field}}`).join('|')}\n' || exit
printf '\0'; cat /var/lib/apt/extended_states 2>/dev/null; :`;
  const { exitCode, stdout, stderr } = await host.run(script);
  if (exitCode === NO_APT) return undefined;
  if (exitCode !== 0) throw new IchorError(`cannot list the packages of ${host.name}: ${stderr.trim()}`);
  const [listing = '', marks = ''] = stdout.split('\0');
  const automatic = new Set(
    [...marks.matchAll(/^Package: (\S+)\n(?:.+\n)*?Auto-Installed: 1/gm)].map(([, name]) => name),
  );
  const [now, refreshedAt, ...lines] = linesOf(listing);
  const installed = lines.flatMap((line) => {
    const [name = '', architecture = '', status, version = '', provides = ''] = line.split('|');
    const provided = provides.split(', ').map((each) => each.split(' ')[0] ?? '');
    return status === 'not-installed'
      ? []
      : {
          name,
          architecture,
          isWhole: status === 'installed',
          version,
          provides: provided,
          isAutomatic: automatic.has(name),
        };
  });
  return { installed, now: Number(now), refreshedAt: Number(refreshedAt) };
}

export async function isAtLeast(host: HostReader, version: string, least: string): Promise<boolean> {
  return (await host.run(['dpkg', '--compare-versions', version, 'ge', least])).exitCode === 0;
}

function optionsOf(wanted: AptParams): string[] {
  const {
    force,
    default_release: release,
    install_recommends: recommends = wanted.deb === undefined ? undefined : false,
  } = wanted;
  const switches = {
    '--purge': wanted.purge,
    '--auto-remove': wanted.autoremove,
    '--only-upgrade': wanted.only_upgrade,
    '--no-remove': wanted.fail_on_autoremove,
    '--allow-downgrades': force || wanted.allow_downgrade,
    '--allow-unauthenticated': force || wanted.allow_unauthenticated,
    '--allow-change-held-packages': force || wanted.allow_change_held_packages,
  };
  const settings = [
    // Otherwise a name that no package has is taken for a regular expression.
    'APT::Cmd::Pattern-Only=true',
    `DPkg::Lock::Timeout=${Math.ceil(wanted.lock_timeout)}`,
    ...wanted.dpkg_options.map((option) => `Dpkg::Options::=--${option}`),
    ...(recommends === undefined ? [] : [`APT::Install-Recommends=${recommends}`]),
    ...(release ? [`APT::Default-Release=${release}`] : []),
  ];
  return [
    '-y',
    ...Object.keys(switches).filter((name) => valueAt(switches, [name])),
    ...settings.flatMap((setting) => ['-o', setting]),
  ];
}

/** Has the script's apt-get work on a fresh index of its own, so that the host's stays as it is. */
const PRIVATE_INDEX = `chmod 755 "$d"; mkdir -p "$d/lists/partial" "$d/cache"; cp -p /var/lib/apt/lists/*_* "$d/lists" 2>/dev/null
printf '#clear APT::Update;\\nDir::State::Lists "%s";\\nDir::Cache "%s";\\n' "$d/lists" "$d/cache" > "$d/apt.conf"
set -- -c "$d/apt.conf"; apt-get "$@" update >/dev/null || exit ${NO_INDEX}\n`;

/** An earlier task may add the file or the repository, or take a broken one away. */
function failureOf({ exitCode, stderr }: RunResult, host: string): IchorError {
  const said = stderr.trim().slice(-2000);
  if (exitCode === NO_INDEX || said.startsWith('cp: ')) return new NotYet(said);
  const missing =
    /^E: (?:Unable to locate package (\S+)|Version '.*' for '(.*)' was not found|Package '(.*)' has no installation)/m.exec(
      stderr,
    );
  if (missing)
    return new NotYet(`No package matching '${missing.slice(1).join('')}' is available`, {
      hint: 'Check the name, and set update_cache: true.',
    });
  return new IchorError(`apt-get failed on ${host}: ${said}`, {
    hint: /are you root/.test(said) ? 'Set become: true.' : undefined,
  });
}

/** Runs apt-get, or with `simulate` only asks what it would do. A `deb` is added to the words. */
export async function aptGet(
  host: HostReader,
  wanted: AptParams,
  words: readonly string[],
  simulate?: 'as it is' | 'refreshed',
): Promise<RunResult> {
  const { deb } = wanted;
  const bring = deb?.includes('://')
    ? `${downloadScript(plainDownload(deb))}mv "$d/file" "$d/given.deb"\n`
    : deb && `cp -- ${expandedPath(deb)} "$d/given.deb" || exit\n`;
  const script = [
    `${PREAMBLE}set --\n`,
    (bring || simulate === 'refreshed') && scratchScript(),
    bring,
    simulate === 'refreshed' && PRIVATE_INDEX,
    sh`apt-get "$@" ${[...(simulate ? ['--simulate'] : []), ...optionsOf(wanted), ...words]}`,
    bring && ' "$d/given.deb"',
  ];
  const ended = await host.run(script.filter(Boolean).join(''), TRANSFER);
  if (ended.exitCode === 0) return ended;
  throw withFields(failureOf(ended, host.name), { rc: ended.exitCode, stdout: ended.stdout, stderr: ended.stderr });
}

export function stepsIn({ stdout }: RunResult): Step[] {
  const steps = [...stdout.matchAll(/^(Inst|Remv|Purg|Del) (\S+)(?: \[([^\]]+)\])?(?: \((\S+))?/gm)];
  return steps.flatMap(([, verb, name = '', from, to]) =>
    verb === 'Inst' && from === to
      ? []
      : { name: verb === 'Del' ? `${name} (downloaded)` : name, from, to: verb === 'Inst' ? to : undefined },
  );
}

export async function refreshIndex(host: HostWriter, wanted: AptParams, ctx: ReadContext): Promise<void> {
  const giveUpAt = performance.now() + wanted.lock_timeout * 1000;
  for (let tries = 1; ; tries += 1) {
    const { exitCode, stderr } = await host.run(`${PREAMBLE}apt-get update`, TRANSFER);
    if (exitCode === 0) return;
    const isDenied = /Permission denied/.test(stderr);
    const mayPass = /Could not get lock/.test(stderr)
      ? performance.now() < giveUpAt
      : tries < wanted.update_cache_retries;
    if (isDenied || !mayPass)
      throw new IchorError(`Failed to update apt cache on ${host.name}: ${stderr.trim()}`, {
        hint: isDenied ? 'Set become: true.' : undefined,
      });
    await pause(ctx, Math.min(2 ** (tries - 1), wanted.update_cache_retry_max_delay));
  }
}
