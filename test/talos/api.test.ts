import { join } from 'node:path';
import { ROOT } from '../support/ichor.ts';
import { testTalosApi } from './api-contract.ts';

await testTalosApi(join(ROOT, 'test/talos/talosctl-api.ts'));
