import { testTalosApi } from './api-contract.ts';

await testTalosApi('grpc');
