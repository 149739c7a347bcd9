import assert from 'node:assert/strict';
import { test } from 'node:test';
import { selects } from '../../../lib/sandbox/talos/cel.ts';

const variables = { system_disk: false, disk: { size: 64 * 2 ** 30, model: 'QEMU HARDDISK', symlinks: ['/dev/a'] } };

test('selectors follow the precedence and the functions of CEL', () => {
  const cases = {
    '!system_disk': true,
    'disk.size > 60u * GiB && disk.size < 64u * GB': false,
    'true || true && false': true,
    '(true || true) && false': false,
    '"/dev/a" in disk.symlinks': true,
    "disk.model in ['a', 'b']": false,
    'glob("QEMU*", disk.model) && !disk.model.endsWith("ROM")': true,
  };
  for (const [expression, expected] of Object.entries(cases))
    assert.equal(selects(expression, variables), expected, expression);
});

test('a selector that the sandbox cannot read is an error, never a match', () => {
  for (const expression of [
    'disk.sise > 1',
    'system_disk ||',
    '(true',
    'true true',
    'disk.symlinks.exists(s, true)',
    '',
  ]) {
    assert.throws(() => selects(expression, variables), /cannot evaluate/, expression);
  }
});
