import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { signedForm } from '../../lib/clients/cloudstack/sign.ts';
import { expectedSignature } from '../../lib/sandbox/cloudstack/signature.ts';
import { schemaFolder, schemaProblems } from '../support/api-schemas.ts';

const SECRET = 'test-secret';
const sign = (params) => new URLSearchParams(signedForm({ apiKey: 'TestKey', response: 'json', ...params }, SECRET));

// The first three are from cs 2.7.1. The last follows the server, which escapes a tilde where cs does not.
const VECTORS = {
  '7OEsFNNQFhercmwPkrvQ+HIDZ8o=': { command: 'listZones' },
  'HiNQKdr00crVtIVTYHOW7VlGtws=': {
    command: 'createSecurityGroup',
    name: 'Web SG',
    description: "a*b+c/d:(é)!'",
    signatureVersion: 3,
    expires: '2030-01-02T03:04:05+0000',
  },
  'c+5yMdlI3qfmyB8XMxHSiCMe0tM=': {
    command: 'createTags',
    resourceids: ['id1', 'id2'],
    resourcetype: 'UserVm',
    tags: [{ key: 'Env', value: 'a=b&c' }],
  },
  'fhNPREjnqs3xL0nlBVFx6KcaAJI=': { command: 'listZones', name: 'a~b' },
};

test('the client and the simulator each arrive at the known signatures', () => {
  for (const [signature, params] of Object.entries(VECTORS)) {
    assert.equal(sign(params).get('signature'), signature);
    assert.equal(expectedSignature(sign(params), SECRET), signature);
  }
});

test('any text arrives unchanged, and is signed alike by both', () => {
  const property = fc.property(fc.string({ unit: 'binary' }), (description) => {
    const received = sign({ command: 'createSecurityGroup', description });
    assert.equal(received.get('description'), description);
    assert.equal(received.get('signature'), expectedSignature(received, SECRET));
  });
  fc.assert(property, { seed: 6, numRuns: 200 });
});

test('the check of the schema catches each kind of misfit', { skip: !schemaFolder && 'no ICHOR_API_SCHEMAS' }, () => {
  const problemsOf = (path, params) => schemaProblems([{ service: 'cloudstack', path, params }]).join('\n');
  assert.equal(problemsOf('createTags', { resourceids: 'a,b', resourcetype: 'UserVm', 'tags[0].key': 'k' }), '');
  assert.match(problemsOf('listNothing', {}), /no such command/);
  assert.match(problemsOf('listTemplates', {}), /templatefilter is missing/);
  assert.match(problemsOf('listNetworks', { name: 'guest' }), /name is not in the schema/);
  assert.match(problemsOf('startVirtualMachine', { id: 'web1' }), /id=web1 is no uuid/);
  assert.match(problemsOf('listZones', { 'name[0].key': 'a', available: '1' }), /is no string\n.*is no boolean/);
});
