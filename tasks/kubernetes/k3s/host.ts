// The scripts that run on a node. They need only POSIX sh, coreutils and systemctl.
import { type HostReader, type HostWriter, sh } from '../../../lib/clients/host/index.ts';
import { IchorError, NotYet, type ReadContext } from '../../../lib/sdk/index.ts';
import { type Config, parseConfig, redactSecrets } from './config.ts';
import type { Distribution, Role } from './distribution.ts';

/** Where a distribution lives on a host. */
export interface Layout {
  distribution: Distribution;
  root: string;
}

export interface Installation {
  machine: string;
  /** Of the program on disk, which may not be the one that runs. */
  version?: string;
  config?: Config;
  /** As `systemctl is-active` and `is-enabled` put it. */
  units: Record<Role, { active: string; enabled: boolean }>;
  /** Whether it holds a copy of a cluster's datastore. */
  hasDatastore: boolean;
  /** Whether it has the password by which the servers know its Node. */
  hasRegistered: boolean;
  hasImages: boolean;
  /** Files were changed, and the service has not been seen to start since. */
  restartPending: boolean;
  /** Its unit passes flags or settings that config.yaml does not show. */
  hasUnitSettings: boolean;
  bootId?: string;
  /** What the server itself has written. */
  token?: string;
  kubeconfig?: string;
}

const LONG_MS = 600_000;

export function pathsOf({ distribution: { name }, root }: Layout) {
  const [etc, data] = [`${root}/etc/rancher/${name}`, `${root}/var/lib/rancher/${name}`];
  return {
    etc,
    data,
    config: `${etc}/config.yaml`,
    pending: `${etc}/.ichor-restart`,
    staging: `${root}/var/lib/rancher/ichor-staging`,
    images: `${data}/agent/images`,
  };
}

const preamble = ({ root }: Layout): string => sh`set -e; root=${root}\n`;

function surveyScript(layout: Layout): string {
  const { distribution, root } = layout;
  const { etc, data, config, pending, images } = pathsOf(layout);
  return sh`
say() { printf '%s ' "$1"; shift; "$@" | base64 | tr -d '\\n'; echo; }
show() { if [ -e "$2" ]; then [ -r "$2" ] || { echo "$2: Permission denied" >&2; exit 1; }; say "$1" cat "$2"; fi; }
flag() { if [ -e "$2" ]; then echo "$1"; fi; }
root=${root}
[ -n "$root" ] || [ "$(id -u)" = 0 ] || { echo 'Permission denied' >&2; exit 1; }
command -v systemctl >/dev/null || { echo 'it has no systemd' >&2; exit 1; }
say machine uname -m
for program in ${distribution.programPaths}; do
  if [ -x "$root$program" ]; then say version "$root$program" --version; break; fi
done
for unit in ${Object.values(distribution.units)}; do
  say "$unit.active" systemctl is-active "$unit"
  say "$unit.enabled" systemctl is-enabled "$unit"
  show "$unit.file" "$root/etc/systemd/system/$unit.service"
  show "$unit.env" "$root/etc/systemd/system/$unit.service.env"
done
show config ${config}
show kubeconfig ${`${etc}/${distribution.name}.yaml`}
show token ${`${data}/server/token`}
show boot "$root/proc/sys/kernel/random/boot_id"
flag datastore ${`${data}/server/db`}
flag registered "$root/etc/rancher/node/password"
flag pending ${pending}
flag images ${`${images}/${distribution.imagesFile('amd64')}`}
flag images ${`${images}/${distribution.imagesFile('arm64')}`}
`;
}

function passesSettings(unit = '', environment = ''): boolean {
  const command = /^ExecStart=(.*)$/m.exec(unit.replaceAll('\\\n', ' '))?.[1] ?? '';
  return command.trim().split(/\s+/).length > 2 || /^K3S_/m.test(environment);
}

/** All that matters about the host, in one round trip. */
export async function survey(ctx: ReadContext, host: HostReader, layout: Layout): Promise<Installation> {
  const { title, units } = layout.distribution;
  const lines = (await host.output(`look for ${title}`, surveyScript(layout))).split('\n');
  const facts = new Map(
    lines.map((line) => line.split(' ')).map(([key, value = '']) => [key, Buffer.from(value, 'base64').toString()]),
  );
  const word = (key: string): string | undefined => facts.get(key)?.trim() || undefined;
  const unit = (name: string) => ({
    active: word(`${name}.active`) ?? 'inactive',
    enabled: word(`${name}.enabled`) === 'enabled',
  });
  const text = facts.get('config');
  const config = text === undefined ? undefined : parseConfig(text);
  const token = word('token');
  redactSecrets(ctx, { ...config?.values, 'server-token': token });
  return {
    machine: word('machine') ?? 'unknown',
    version: word('version')?.split(/\s+/)[2],
    config,
    units: { server: unit(units.server), agent: unit(units.agent) },
    hasDatastore: facts.has('datastore'),
    hasRegistered: facts.has('registered'),
    hasImages: facts.has('images'),
    restartPending: facts.has('pending'),
    hasUnitSettings: Object.values(units).some((name) => passesSettings(word(`${name}.file`), word(`${name}.env`))),
    bootId: word('boot'),
    token,
    kubeconfig: facts.get('kubeconfig'),
  };
}

export interface ReleaseFile {
  name: string;
  /** On the controller. */
  path: string;
  sha256: string;
}

/** Copies a file to the host, checks it there, and gives its path. */
export async function stage(host: HostWriter, layout: Layout, { name, path, sha256 }: ReleaseFile): Promise<string> {
  const staged = `${pathsOf(layout).staging}/${name}`;
  await host.upload(path, staged, { mode: 0o644, parents: true });
  const sum = await host.output(`check ${name}`, sh`sha256sum < ${staged}`, { timeoutMs: LONG_MS });
  if (sum.startsWith(sha256)) return staged;
  throw new IchorError(`${name} was damaged on its way to ${host.name}`, { hint: 'Check its disk, and run again.' });
}

export async function installProgram(host: HostWriter, layout: Layout, role: Role, staged: string): Promise<void> {
  const script = [preamble(layout), sh`file=${staged}`, layout.distribution.installScript(role), 'rm -f "$file"'].join(
    '\n',
  );
  await host.output(`install ${layout.distribution.title}`, script, { timeoutMs: LONG_MS });
}

export async function installImages(host: HostWriter, layout: Layout, staged: string): Promise<void> {
  const { images } = pathsOf(layout);
  await host.output('place the images', sh`mkdir -p ${images} && mv -f ${staged} ${images}`, { timeoutMs: LONG_MS });
}

export async function notePendingRestart(host: HostWriter, layout: Layout): Promise<void> {
  const { etc, pending } = pathsOf(layout);
  await host.output(`write ${pending}`, sh`mkdir -p ${etc} && touch ${pending}`);
}

export async function enableService(host: HostWriter, { distribution }: Layout, role: Role): Promise<void> {
  const unit = distribution.units[role];
  await host.output(`enable ${unit}`, sh`systemctl daemon-reload && systemctl enable ${unit}`);
}

/** A server's start lasts until it is ready, which may be never, so it is not waited for here. */
export async function restartService(host: HostWriter, { distribution }: Layout, role: Role): Promise<void> {
  const unit = distribution.units[role];
  const script = sh`systemctl stop ${unit} && systemctl start --no-block ${unit}`;
  await host.output(`start ${unit}`, script, { timeoutMs: LONG_MS });
}

export async function tidyUp(host: HostWriter, layout: Layout): Promise<void> {
  const { pending, staging } = pathsOf(layout);
  await host.output('tidy up', sh`rm -rf ${pending} ${staging}`);
}

/** Throws NotYet, with the service's last words, unless it has started. */
export async function requireActive(host: HostReader, { distribution }: Layout, role: Role): Promise<void> {
  const unit = distribution.units[role];
  const script = sh`systemctl is-active ${unit} || journalctl -u ${unit} -n 30 --no-pager -o cat`;
  const [state, ...log] = (await host.run(script)).stdout.trim().split('\n');
  if (state === 'active') return;
  const last = log.findLast((line) => /level=(fatal|error)/.test(line)) ?? log.at(-1);
  const moved = log.some((line) => line.includes('not a member of the etcd cluster'));
  throw new NotYet(`${unit} is ${state || 'not running'}${last ? `: ${last.slice(0, 400)}` : ''}`, {
    hint: moved
      ? 'etcd knows a server by its address. Give it the old one again, or rebuild it at the new one with --replace.'
      : `See "journalctl -u ${unit}" on ${host.name}. The next run carries on from here.`,
  });
}

export async function uninstall(host: HostWriter, layout: Layout, role: Role): Promise<void> {
  const { etc, staging } = pathsOf(layout);
  // The settings go last, so that an uninstall that fails is still known to be ours.
  const script = `(${layout.distribution.uninstallScript(role)})\n${sh`rm -rf ${staging} "$root/etc/rancher/node" ${etc}`}`;
  await host.output(`uninstall ${layout.distribution.title}`, preamble(layout) + script, { timeoutMs: LONG_MS });
}
