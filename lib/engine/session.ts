import { UNKNOWN, type Vars } from '../common/values.ts';
import type { Play, Step } from '../playbook/types.ts';
import type { ReadContext } from '../sdk/context.ts';
import { type Contexts, contextsFor } from './context/context.ts';
import { type ClusterLock, lockStoresOf } from './context/lock-stores.ts';
import { moduleOf, playFrame, playName, playSteps, withParams } from './model/frame.ts';
import { Deferral } from './model/invocation.ts';
import type { Invocation, Run } from './model/run.ts';
import { type ClusterNode, nodesOf } from './nodes.ts';
import { knownTasks } from './outline/known-tasks.ts';
import { hostsOf, isSelected, tagsSelect } from './outline/selection.ts';
import { mayHold } from './scope/evaluate.ts';
import { expandLoop } from './scope/loop.ts';
import { parseParams, renderParams } from './scope/params.ts';

/** One task of the playbook on one host. */
export interface TaskUse {
  task: string;
  /** Its parameters as written, with UNKNOWN for whatever other tasks would register. */
  args: Vars;
  ctx: ReadContext;
  /** What the task would register in a dry run. */
  observe(): Promise<unknown>;
}

export interface PlayListing {
  name: string;
  /** Those that the limit lets through. */
  hosts(): string[];
  tasks: { task: string; tags: string[] }[];
}

/** For commands that use the engine's variables and contexts, and run no task. */
export interface Session {
  plays(): PlayListing[];
  /** What the selected tasks ask for. None is run or observed, so that no fault hides another. */
  uses(onError: (task: string, error: unknown) => void): Promise<TaskUse[]>;
  /** Contexts on the controller, with these variables besides its own. Relative paths start at the current folder. */
  contexts(vars: Vars): Promise<Contexts>;
  /** The hosts whose machines are guarded. */
  nodes(): Promise<ClusterNode[]>;
  /** Where the playbook's clusters keep their locks. */
  lockStores(): Promise<ClusterLock[]>;
  close(): Promise<void>;
}

function listPlay(run: Run, play: Play): PlayListing {
  const tasks = playSteps(play, false)
    .filter((framed) => framed.step.kind !== 'meta' && tagsSelect(run.options.selection, framed))
    .map(({ step, frame }) => ({
      task: step.name ?? moduleOf(step),
      tags: [...new Set([...frame.tags, moduleOf(step)])],
    }));
  return { name: playName(play), hosts: () => hostsOf(run, play).limited, tasks };
}

async function usesOf(run: Run, onError: (task: string, error: unknown) => void): Promise<TaskUse[]> {
  const tasks = await knownTasks(run);
  const results = Object.fromEntries(tasks.flatMap(({ step }) => (step.register ? [[step.register, UNKNOWN]] : [])));
  const uses: TaskUse[] = [];
  for (const { step, frame, definition } of tasks.filter((task) => isSelected(run, task))) {
    for (const host of hostsOf(run, frame.play).limited) {
      try {
        for (const item of await expandLoop({
          run,
          host,
          step,
          frame,
          purpose: 'observe',
          lazyResults: () => results,
        })) {
          if (!(await mayHold(item, item.frame.when))) continue;
          const args = await renderParams(item, definition);
          const ctx = (await contextsFor(item)).read;
          const observe = async (): Promise<unknown> => {
            const params = parseParams(item, definition, args);
            return definition.result?.(params, await definition.observe(params, ctx), []);
          };
          uses.push({ task: definition.name, args, ctx, observe });
        }
      } catch (error) {
        if (!(error instanceof Deferral)) onError(step.name ?? definition.name, error);
      }
    }
  }
  return uses;
}

function onController(run: Run, vars: Vars): Invocation<Step> {
  const position = { file: run.options.playbook.file, line: 1 };
  const play: Play = {
    ...{ position, written: {}, directory: process.cwd(), hosts: 'localhost', keywords: {}, varsFiles: [], roles: [] },
    ...{ strategy: 'linear', order: 'inventory', forceHandlers: false, prompts: [] },
    ...{ preTasks: [], tasks: [], postTasks: [], handlers: [] },
  };
  const step: Step = { kind: 'meta', action: 'noop', position, keywords: {} };
  return { run, host: 'localhost', step, frame: withParams(playFrame(play), vars), purpose: 'apply' };
}

export function sessionOf(run: Run & Pick<Session, 'close'>): Session {
  return {
    plays: () => run.options.playbook.plays.map((play) => listPlay(run, play)),
    uses: (onError) => usesOf(run, onError),
    contexts: (vars) => contextsFor(onController(run, vars)),
    nodes: () => nodesOf(run),
    lockStores: () => lockStoresOf(run),
    close: run.close,
  };
}
