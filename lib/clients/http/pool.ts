// Kept apart so that undici loads when the first request is made.
export { Pool } from 'undici';
