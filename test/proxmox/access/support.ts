import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expectExit, scratch, startIchor, writeFiles } from '../../support/ichor.ts';

export const GUIDE_PRIVILEGES =
  'Datastore.AllocateSpace Datastore.AllocateTemplate Datastore.Audit Pool.Allocate Pool.Audit Sys.Audit Sys.Console ' +
  'Sys.Modify VM.Allocate VM.Audit VM.Clone VM.Config.CDROM VM.Config.Cloudinit VM.Config.CPU VM.Config.Disk ' +
  'VM.Config.HWType VM.Config.Memory VM.Config.Network VM.Config.Options VM.GuestAgent.Audit ' +
  'VM.GuestAgent.Unrestricted VM.Migrate VM.PowerMgmt SDN.Use';

export const NO_LOGIN = { proxmox_username: null, proxmox_password: null };

/**
 * A project that reaches the sandbox through its own variables, as it would a real server, so that a test can choose
 * the login. Each run may bring other `tasks`, `vars` and `env`.
 */
export function project(sandbox, cluster, defaultTasks, hosts = { localhost: null }) {
  const cwd = scratch();
  const start = (args, { tasks = defaultTasks, vars = {}, env, command = 'run' } = {}) => {
    writeFiles(cwd, {
      'site.yaml': [{ hosts: 'all', tasks }],
      'inventory/hosts.yaml': { all: { hosts, vars: { ...sandbox.vars, cluster_name: cluster, ...vars } } },
    });
    return startIchor([command, 'site.yaml', ...args, ...(command === 'doctor' ? [] : ['--json'])], { cwd, env });
  };
  const tokenFile = join(cwd, 'inventory/.ichor', cluster, 'proxmox-token.json');
  const run = async (code, args = [], options = {}) => expectExit(await start(args, options).done, code);
  return {
    cwd,
    start,
    run,
    tokenFile,
    stored: () => JSON.parse(readFileSync(tokenFile, 'utf8')),
    destroy: (code, options) => run(code, ['--allow', 'destroy'], { ...options, command: 'destroy' }),
    /** Runs, and asserts that no service was written to. */
    async readOnly(code, args, options) {
      const mark = sandbox.mark();
      const done = await run(code, args, options);
      assert.deepEqual(sandbox.writes(mark), []);
      return done;
    },
  };
}

export function listed(changes) {
  return changes.map(({ action, resource, field }) => [action, resource, field].filter(Boolean).join(' '));
}

/** Makes a token with these privileges behind ichor's back, and gives Terraform's environment for it. */
export async function handedToken(sandbox, name, privs = GUIDE_PRIVILEGES) {
  await sandbox.api('POST', '/access/roles', { roleid: name, privs });
  await sandbox.api('POST', '/access/users', { userid: `${name}@pve` });
  await sandbox.api('PUT', '/access/acl', { path: '/', roles: name, users: `${name}@pve` });
  const { value } = await sandbox.api('POST', `/access/users/${name}@pve/token/given`, { privsep: 0 });
  return {
    PM_API_URL: `${sandbox.info.proxmox.url}/api2/json`,
    PM_API_TOKEN_ID: `${name}@pve!given`,
    PM_API_TOKEN_SECRET: value,
  };
}

export function access(name, privileges = GUIDE_PRIVILEGES) {
  const token = { user: `${name}@pve`, name: '{{ cluster_name }}', role: name, use: true };
  return [
    { 'ensure-role': { name, privileges }, tags: 'access' },
    { 'ensure-token': token, tags: 'access', register: 'token' },
  ];
}

export const pool = { 'ensure-pool': { name: '{{ cluster_name }}' } };

/** Whether the sandbox takes a stored token, and gives it its role. */
export async function works(sandbox, { token_id, secret }) {
  const { body } = await sandbox.request('GET', '/access/permissions', {}, { token: `${token_id}=${secret}` });
  return body?.data?.['/']?.['VM.Audit'] === 1;
}
