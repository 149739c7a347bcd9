// Prints the table of docs/benchmarks.md. Arguments choose parts by name.
import { availableParallelism, cpus } from 'node:os';
import { startSandbox } from '../test/support/sandbox.ts';
import { hosts } from './hosts.ts';
import { create, rerun, scale } from './proxmox.ts';
import { role } from './role.ts';
import { cluster, site } from './site.ts';
import { startup } from './startup.ts';

// In the order in which they fill the sandbox, so that no part has to list the hundreds of VMs of another.
const PARTS = { startup, hosts, role, cluster, site, create, rerun, scale };

const chosen = process.argv.slice(2);
const unknown = chosen.find((name) => !Object.hasOwn(PARTS, name));
if (unknown) throw new Error(`there is no part ${unknown}; choose from ${Object.keys(PARTS).join(', ')}`);

console.log(`Node ${process.version}, ${availableParallelism()} cores of ${cpus()[0]?.model}\n`);
console.log('| Work | Measured | Figure | Goal | |\n| --- | --- | --- | --- | --- |');
const sandbox = await startSandbox({ after: () => {} }, { timing: 'realistic', checkSchemas: false });
try {
  for (const [name, part] of Object.entries(PARTS)) {
    if (chosen.length === 0 || chosen.includes(name)) await part(sandbox);
  }
} finally {
  await sandbox.stop();
}
