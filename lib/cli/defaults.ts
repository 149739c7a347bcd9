export const DEFAULT_FORKS = 64;
export const DEFAULT_SANDBOX_DIR = '.ichor/sandbox';
