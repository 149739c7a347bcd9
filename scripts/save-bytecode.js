// Runs ichor with these arguments and saves the bytecode of all that has run so far, for bin/ichor.js.
import { mkdirSync, writeFileSync } from 'node:fs';
import { bundles } from '../bin/ichor.js';

process.once('exit', () => {
  for (const { script, bytecode } of bundles.values()) {
    mkdirSync(new URL('.', bytecode), { recursive: true });
    writeFileSync(bytecode, script.createCachedData());
  }
});
