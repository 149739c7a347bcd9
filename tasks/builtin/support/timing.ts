export interface Timing {
  start: string;
  end: string;
  /** As Python prints a duration: `0:00:01.250000`. */
  delta: string;
  /** Whole seconds. */
  elapsed: number;
}

/** Local time, as Ansible's results spell it. */
function timestamp(time: Date): string {
  const local = new Date(time.getTime() - time.getTimezoneOffset() * 60_000);
  return local.toISOString().replace('T', ' ').replace('Z', '000');
}

export function timingOf(started: Date, ended: Date): Timing {
  const ms = Math.max(0, ended.getTime() - started.getTime());
  const delta = `${Math.floor(ms / 3_600_000)}:${new Date(ms).toISOString().slice(14, 23)}000`;
  return { start: timestamp(started), end: timestamp(ended), delta, elapsed: Math.floor(ms / 1000) };
}

export function stopwatch(): () => Timing {
  const started = new Date();
  return () => timingOf(started, new Date());
}
