import { testTalosApi } from './api-contract.ts';

await testTalosApi('talosctl');
