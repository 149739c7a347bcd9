// Runs ichor with these arguments and saves the bytecode of all that has run so far, for bin/ichor.js.
import { mkdirSync, writeFileSync } from 'node:fs';
import v8 from 'node:v8';

// V8 only takes bytecode that was saved under the flags that a process starts with.
v8.setFlagsFromString = () => {};
const { bundles } = await import('../bin/ichor.js');

process.once('exit', () => {
  for (const { script, bytecode } of bundles.values()) {
    mkdirSync(new URL('.', bytecode), { recursive: true });
    writeFileSync(bytecode, script.createCachedData());
  }
});
