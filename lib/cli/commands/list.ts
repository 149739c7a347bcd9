import { moduleOf, playName, playSites } from '../../engine/model/frame.ts';
import type { RunOptions } from '../../engine/model/options.ts';
import { tagsSelect } from '../../engine/outline/selection.ts';
import { Run } from '../../engine/run-state.ts';
import type { RunFlags } from '../flags.ts';

/** The text of `--list-hosts`, `--list-tasks` and `--list-tags`. */
export function listing(options: RunOptions, flags: RunFlags): string {
  const run = new Run(options);
  const lines = options.playbook.plays.flatMap((play) => {
    const sites = playSites(play, false).filter(
      (site) => site.step.kind !== 'meta' && tagsSelect(options.selection, site),
    );
    const tasks = sites.map(({ step, frame }) => ({
      task: step.name ?? moduleOf(step),
      tags: [...new Set([...frame.tags, moduleOf(step)])],
    }));
    const hosts = flags.listHosts ? run.hostsOf(play).limited : undefined;
    const tags = flags.listTags ? [...new Set(tasks.flatMap((task) => task.tags))].sort() : undefined;
    if (flags.json)
      return JSON.stringify({ event: 'list', play: playName(play), hosts, tags, tasks: flags.listTasks && tasks });
    return [
      `play: ${playName(play)}`,
      ...(hosts ? [`  hosts (${hosts.length}):`, ...hosts.map((host) => `    ${host}`)] : []),
      ...(flags.listTasks ? ['  tasks:', ...tasks.map((task) => `    ${task.task}  [${task.tags.join(', ')}]`)] : []),
      ...(tags ? [`  tags: ${tags.join(', ')}`] : []),
    ];
  });
  return `${lines.join('\n')}\n`;
}
