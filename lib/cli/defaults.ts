export const DEFAULT_FORKS = 64;
export const DEFAULT_SANDBOX_DIR = '.ichor/sandbox';

/** The options of a run for commands that borrow the engine, and take none of `run`'s flags. */
export const WITHOUT_RUN_FLAGS = {
  destroy: false,
  diff: false,
  failOnDrift: false,
  forks: DEFAULT_FORKS,
  verbosity: 0,
  allow: [],
  replace: [],
};
