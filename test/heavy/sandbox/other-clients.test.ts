import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { test } from 'node:test';
import { promisify } from 'node:util';
import { serveFiles } from '../../sandbox/proxmox/file-server.ts';
import { scratch } from '../../support/ichor.ts';
import { startSandbox } from '../../support/sandbox.ts';

// Debian's ansible and python3-proxmoxer are installed for the system's Python, and not for any other on PATH.
const PYTHON = '/usr/bin/python3';

async function python(args, files = {}) {
  const cwd = scratch(files);
  const env = { PATH: process.env.PATH, HOME: cwd, LC_ALL: 'C.UTF-8' };
  const running = promisify(execFile)(PYTHON, args, { cwd, env, timeout: 170_000 });
  running.child.stdin.end();
  return (await running.catch((error) => assert.fail(`${error.stdout}\n${error.stderr}`))).stdout;
}

const SCRIPT = `
import json, sys, time
from proxmoxer import ProxmoxAPI

host, password, ca, url = sys.argv[1:]
root = ProxmoxAPI(host, user='root@pam', password=password, verify_ssl=ca)
root.access.users.post(userid='py@pve')
root.access.acl.put(path='/', users='py@pve', roles='Administrator')
secret = root.access.users('py@pve').token('script').post(privsep=0)['value']
api = ProxmoxAPI(host, user='py@pve', token_name='script', token_value=secret, verify_ssl=ca)
local = api.nodes('pve').storage('local')
download = local('download-url').post(content='iso', filename='fetched.iso', url=url)
with open('sent.iso', 'rb') as file:
    upload = local.upload.post(content='iso', filename=file)
def outcome(upid):
    while (task := api.nodes('pve').tasks(upid).status.get())['status'] == 'running':
        time.sleep(0.05)
    return task['exitstatus']

outcomes = [outcome(upid) for upid in (download, upload)]
print(json.dumps([outcomes, {volume['volid']: volume['size'] for volume in local.content.get()}]))
`;

test('proxmoxer logs in, makes a token, and downloads and uploads with it', async (t) => {
  const { url, password, ca_file } = (await startSandbox(t, { checkSchemas: false })).info.proxmox;
  const args = ['script.py', new URL(url).host, password, ca_file, `${await serveFiles(t)}/talos.iso`];
  const output = await python(args, { 'script.py': SCRIPT, 'sent.iso': Buffer.alloc(3_000_000, '\r\n--') });
  assert.deepEqual(JSON.parse(output), [
    ['OK', 'OK'],
    { 'local:iso/fetched.iso': 358_400, 'local:iso/sent.iso': 3_000_000 },
  ]);
});

test("Ansible's Proxmox modules create, change, start, clone and remove a VM", async (t) => {
  const sandbox = await startSandbox(t, { checkSchemas: false });
  // The modules find a VM by its name in the cluster's figures.
  await sandbox.control('/timing', { statistics: 50 });
  const { url, username, password } = sandbox.info.proxmox;
  const login = { api_host: new URL(url).host, api_user: username, api_password: password };
  const step = (module, params) => ({ [`community.general.${module}`]: { ...login, ...params } });
  const kvm = (params) => step('proxmox_kvm', { node: 'pve', proxmox_default_behavior: 'no_defaults', ...params });
  const vm = {
    vmid: 100,
    name: 'web',
    memory: 1024,
    scsi: { scsi0: 'local-lvm:8' },
    net: { net0: 'virtio,bridge=vmbr0' },
  };
  const tasks = [
    step('proxmox_user_info', { userid: username }),
    step('proxmox_storage_info', {}),
    kvm(vm),
    kvm(vm),
    kvm({ vmid: 100, name: 'web', cores: 2, update: true }),
    step('proxmox_disk', { vmid: 100, disk: 'scsi1', storage: 'vmstore', size: '2' }),
    step('proxmox_nic', { vmid: 100, interface: 'net1', bridge: 'vmbr1' }),
    kvm({ clone: 'web', vmid: 100, newid: 101, name: 'copy' }),
    kvm({ vmid: 100, state: 'started' }),
    kvm({ vmid: 101, state: 'absent' }),
  ];
  const play = { hosts: 'localhost', gather_facts: false, vars: { ansible_pipelining: true }, tasks };
  const output = await python(['-m', 'ansible', 'playbook', 'play.yaml'], { 'play.yaml': [play] });

  assert.match(output, /ok=10 +changed=7 /);
  const vms = await sandbox.api('GET', '/nodes/pve/qemu');
  assert.deepEqual(
    vms.map(({ name, status, cpus }) => [name, status, cpus]),
    [['web', 'running', 2]],
  );
  const { scsi1, net1 } = await sandbox.api('GET', '/nodes/pve/qemu/100/config');
  assert.match(`${scsi1} ${net1}`, /^vmstore:.*size=2G virtio=.*bridge=vmbr1/);
});
