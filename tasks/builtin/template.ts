import { statSync } from 'node:fs';
import { basename } from 'node:path';
import * as z from 'zod';
import { defineTask } from '../../lib/sdk/index.ts';
import {
  applyPlacement,
  observeFile,
  PLACEMENT_RETURNS,
  type Placement,
  placementId,
  placementParams,
  placementResult,
  planPlacement,
  sourceOf,
} from './files/placement.ts';
import { path } from './support/params.ts';

const params = z.strictObject({
  src: path.describe("The template, sought in the role's and the playbook's `templates/`."),
  ...placementParams,
  newline_sequence: z
    .preprocess(
      (written) => (typeof written === 'string' ? written.replace('\\r', '\r').replace('\\n', '\n') : written),
      z.string().regex(/^(\n|\r\n?)$/, 'it must be \\n, \\r or \\r\\n'),
    )
    .optional()
    .describe('What ends a line: `\\n`, the default, `\\r` or `\\r\\n`.'),
});

export default defineTask<z.output<typeof params>, Placement, string | undefined>({
  name: 'template',
  summary: 'A file on the host with the content that a Jinja template gives.',
  description:
    "The template reads the task's variables, and `ansible_managed`, `template_path`, `template_fullpath` and " +
    '`template_destpath`. The file is replaced in one step. `ichor destroy` leaves it in place.',
  example: '- template:\n    src: motd.j2\n    dest: /etc/motd\n    mode: "0644"\n  become: true',
  returns: PLACEMENT_RETURNS,
  params,
  id: placementId,
  async observe(wanted, ctx) {
    const file = ctx.findFile(wanted.src, 'templates');
    const rendered = await ctx.renderFile(file, {
      ansible_managed: (await ctx.vars.get('ansible_managed')) ?? 'Ansible managed',
      template_path: wanted.src,
      template_fullpath: file,
      template_destpath: wanted.dest,
    });
    const { newline_sequence: newline = '\n' } = wanted;
    const content = newline === '\n' ? rendered : rendered.replace(/\r?\n/g, newline);
    const source = sourceOf(Buffer.from(content), statSync(file).mode & 0o7777);
    return observeFile(ctx, wanted, source, basename(file));
  },
  plan: planPlacement,
  apply: applyPlacement,
  result: placementResult,
});
