// Runs ichor with these arguments and saves the bytecode of all that has run so far, for bin/ichor.js.
import { mkdirSync, writeFileSync } from 'node:fs';
import { bytecode, script } from '../bin/ichor.js';

process.once('exit', () => {
  mkdirSync(new URL('.', bytecode), { recursive: true });
  writeFileSync(bytecode, script.createCachedData());
});
