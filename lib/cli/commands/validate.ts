import type { ProjectFlags, SelectionFlags } from '../../project/flags.ts';
import { openProject } from '../../project/project.ts';
import { shownPath } from '../../report/problems.ts';

export async function validateCommand(file: string, flags: ProjectFlags & SelectionFlags): Promise<void> {
  const { playbook, inventory } = await openProject(file, flags);
  const count = (amount: number, noun: string): string => `${amount} ${noun}${amount === 1 ? '' : 's'}`;
  const size = `${count(playbook.plays.length, 'play')}, ${count(inventory.match('all').length, 'host')}`;
  process.stdout.write(`${shownPath(playbook.file)}: no mistakes found (${size})\n`);
}
