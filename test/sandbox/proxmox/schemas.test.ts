import assert from 'node:assert/strict';
import { test } from 'node:test';
import { schemaFolder, schemaProblems } from '../../support/api-schemas.ts';

const skip = !schemaFolder && 'ICHOR_API_SCHEMAS is not set';
const problemsOf = (method, path, params = {}) =>
  schemaProblems([{ service: 'proxmox', method, path: `/api2/json${path}`, params }]).join('\n');
const create = (params) => problemsOf('POST', '/nodes/pve/qemu', { vmid: '100', ...params });

test('the check of the schemas passes a request that fits both versions', { skip }, () => {
  assert.equal(create({ scsi0: 'local-lvm:8,ssd=on', net3: 'virtio=BC:24:11:00:00:01,tag=20', onboot: true }), '');
});

test('the check of the schemas catches each kind of misfit', { skip }, () => {
  assert.match(problemsOf('GET', '/nodes/pve/nothing'), /no such call/);
  assert.match(problemsOf('POST', '/nodes/pve/qemu'), /vmid is missing/);
  assert.match(create({ 'allow-ksm': '1' }), /^POST \S+ on 8: allow-ksm is not in the schema$/);
  assert.match(create({ onboot: 'true' }), /onboot=true is no boolean/);
  assert.match(create({ cores: '0' }), /too small/);
  assert.match(create({ scsi0: 'local-lvm:8,discard=1' }), /scsi0.discard=1 is not among the allowed values/);
  assert.match(create({ virtio0: 'local-lvm:8,ssd=1' }), /virtio0.ssd is not in the schema/);
  assert.match(problemsOf('PUT', '/nodes/pve/qemu/100/resize', { disk: 'scsi0', size: '5GB' }), /pattern/);
});
