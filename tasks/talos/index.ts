import type { TaskIndex } from '../../lib/engine/contract/index.ts';

export const talosTasks: TaskIndex = {};
