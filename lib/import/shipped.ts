import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'yaml';
import * as z from 'zod';
import { packageRoot } from '../common/package-root.ts';
import type { Vars } from '../common/values.ts';

const vars = z.record(z.string(), z.unknown());
const inventory = z.object({ all: z.object({ vars }) });

const read = (path: string): unknown => parse(readFileSync(join(packageRoot(), path), 'utf8'));

/** The variables with which a new project would run site.yaml: the role's defaults, and what `ichor init` writes. */
export function shippedVariables(): Vars {
  return {
    ...vars.parse(read('playbooks/roles/ichor.talos_settings/defaults/main.yaml')),
    ...inventory.parse(read('inventory/site/cluster.yaml')).all.vars,
  };
}
