import assert from 'node:assert/strict';
import { test } from 'node:test';
import { parseDocuments } from '../../lib/clients/kubernetes/manifests.ts';

test('a values file or manifest means the same with any line ends', () => {
  const lines = ['# A comment comes first', 'replicas: 2', 'notes: |', '  two', '  lines', ''];
  for (const end of ['\n', '\r\n', '\r']) {
    assert.deepEqual(parseDocuments(lines.join(end), 'values.yaml'), [{ replicas: 2, notes: 'two\nlines\n' }]);
  }
});
