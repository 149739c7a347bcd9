// Kept apart so that undici loads when the first request is made.
import { setFlagsFromString } from 'node:v8';

// undici parses HTTP in WebAssembly. Optimising that costs more than a run's few requests gain, and delays the exit.
setFlagsFromString('--liftoff-only');

export { Pool } from 'undici';
