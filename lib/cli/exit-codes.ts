export const EXIT = { done: 0, couldNotStart: 1, failed: 2, drift: 3 } as const;
