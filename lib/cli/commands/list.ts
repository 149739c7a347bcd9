import { openSession, type PlayListing, type RunOptions } from '../../engine/index.ts';
import type { RunFlags } from '../flags.ts';

/** The text of `--list-hosts`, `--list-tasks` and `--list-tags`. */
export async function listing(options: RunOptions, flags: RunFlags): Promise<string> {
  const session = openSession(options);
  try {
    return `${session
      .plays()
      .flatMap((play) => linesOf(play, flags))
      .join('\n')}\n`;
  } finally {
    await session.close();
  }
}

function linesOf({ name, tasks, ...play }: PlayListing, flags: RunFlags): string[] {
  const hosts = flags.listHosts ? play.hosts() : undefined;
  const tags = flags.listTags ? [...new Set(tasks.flatMap((task) => task.tags))].sort() : undefined;
  if (flags.json) return [JSON.stringify({ event: 'list', play: name, hosts, tags, tasks: flags.listTasks && tasks })];
  return [
    `play: ${name}`,
    ...(hosts ? [`  hosts (${hosts.length}):`, ...hosts.map((host) => `    ${host}`)] : []),
    ...(flags.listTasks ? ['  tasks:', ...tasks.map((task) => `    ${task.task}  [${task.tags.join(', ')}]`)] : []),
    ...(tags ? [`  tags: ${tags.join(', ')}`] : []),
  ];
}
