import { join } from 'node:path';
import { WITHOUT_RUN_FLAGS } from '../cli/defaults.ts';
import type { ConnectionFlags } from '../cli/flags.ts';
import { packageRoot } from '../common/package-root.ts';
import type { Vars } from '../common/values.ts';
import { type Contexts, contextsFor } from '../engine/context/context.ts';
import { withParams } from '../engine/model/frame.ts';
import { knownTasks } from '../engine/outline/known-tasks.ts';
import { Run } from '../engine/run-state.ts';
import { loadInventory } from '../inventory/index.ts';
import { loadPlaybook, parseExtraVars } from '../playbook/index.ts';
import { TaskCatalog } from '../project/catalog.ts';
import { openSurroundings } from '../project/environment.ts';
import { openFiles } from '../project/project.ts';
import { runScript } from '../project/shell.ts';

export interface ImportFlags extends ConnectionFlags {
  extraVars?: string[];
  talosconfig?: string;
  workers?: string[];
}

/** What clients need in order to work before there is an inventory. */
export interface Session {
  /** The `-e` variables, as written. */
  given: Vars;
  contextsOf(cluster: string): Promise<Contexts>;
  close(): Promise<void>;
}

export async function openSession(
  directory: string,
  flags: ImportFlags,
  signal: AbortSignal,
  warn: (message: string) => void,
): Promise<Session> {
  const files = await openFiles({});
  const catalog = await TaskCatalog.forProject([]);
  const extraVars = parseExtraVars(flags.extraVars ?? [], files);
  const playbook = loadPlaybook(join(packageRoot(), 'playbooks/site.yaml'), { files, tasks: catalog, extraVars });
  const inventory = await loadInventory([], { files, runScript });
  const { close, ...outside } = await openSurroundings(flags, directory);
  const run = new Run({
    ...outside,
    ...WITHOUT_RUN_FLAGS,
    playbook,
    inventory,
    catalog,
    files,
    extraVars,
    selection: { tags: [], skipTags: [] },
    check: false,
    signal,
    emit: (event) => event.event === 'warning' && warn(event.message),
  });
  return {
    given: extraVars,
    async contextsOf(cluster) {
      // A context belongs to a task, and any of the playbook's will do.
      const [task] = await knownTasks(run);
      if (!task) throw new Error('site.yaml has no task');
      const frame = withParams({ ...task.frame, directory: process.cwd() }, { cluster_name: cluster });
      return contextsFor({ run, host: 'localhost', step: task.step, frame });
    },
    async close() {
      await run.close();
      await close();
    },
  };
}
