// Small playbooks that mix the ways of steering a play. Every task runs on the controller, so both tools are quick.
import fc from 'fast-check';

export const HOSTS = ['a', 'b', 'c'];
const HANDLERS = ['first', 'second'];
const STATE = "{{ v | default('-') }} {{ r.msg | default('-') }} {{ ansible_play_hosts | join }}";

class Generator {
  files = {};
  #count = 0;

  constructor(seed) {
    this.draws = fc.sample(fc.noBias(fc.integer({ min: 0, max: 999_999 })), { seed, numRuns: 8000 });
  }

  below = (limit) => this.draws.pop() % limit;
  chance = (percent) => this.below(100) < percent;
  pick = (list) => list[this.below(list.length)];
  maybe = (percent, keywords) => (this.chance(percent) ? keywords : {});
  label = () => `t${++this.#count}`;
  onSome = () => ({ when: `inventory_hostname ${this.pick(['==', '!='])} '${this.pick(HOSTS)}'` });
  show = () => ({ debug: { msg: `${this.label()} ${STATE}` } });

  /** `within` says what is around the step. */
  task(within) {
    const own = `${this.label()} by {{ inventory_hostname }}`;
    const delegated = (extra) => this.maybe(15, { delegate_to: this.pick(HOSTS), ...extra });
    const fail = {
      fail: { msg: own },
      ...this.onSome(),
      ...this.maybe(30, { register: 'r' }),
      ...this.maybe(20, { ignore_errors: true }),
    };
    const task = this.pick([
      this.show(),
      { set_fact: { v: own }, ...delegated({ delegate_facts: this.chance(50) }) },
      { debug: { msg: own }, register: 'r', ...delegated() },
      { debug: { msg: own }, changed_when: true, notify: this.pick(HANDLERS), ...this.maybe(20, { loop: [1, 2] }) },
      fail,
    ]);
    const once = this.maybe(30, { run_once: true });
    // Where a failure takes other hosts along, Ansible lets them run on after a rescue and yet counts them as failed.
    const isMuddled =
      within.rescues > 0 && (within.fatal || ((within.once || once.run_once) && (within.rescues > 1 || within.apart)));
    return { ...(task === fail && isMuddled ? this.show() : task), ...this.maybe(20, this.onSome()), ...once };
  }

  meta({ role, late }) {
    // In a rescue or an always, these make Ansible keep a failure that was rescued, or forget one that was not.
    const ends = late ? [] : ['end_batch', 'end_play'];
    const actions = ['flush_handlers', 'flush_handlers', 'end_host', ...ends, role ? 'end_role' : 'noop'];
    return { meta: this.pick(actions), ...this.maybe(70, this.onSome()) };
  }

  step(within) {
    const kind = this.below(within.depth > 1 ? 65 : 100);
    if (kind < 65) return kind < 57 ? this.task(within) : this.meta(within);
    const around = { ...this.maybe(35, this.onSome()), ...this.maybe(20, { run_once: true }) };
    const inner = (more) =>
      this.steps({ ...within, depth: within.depth + 1, once: within.once || around.run_once, ...more });
    if (kind < 80) {
      const rescued = this.chance(60);
      return {
        block: inner({ rescues: within.rescues + Number(rescued), apart: within.apart || !rescued }),
        ...(rescued && { rescue: inner({ late: true, apart: true }) }),
        ...(this.chance(40) && { always: inner({ late: true, apart: true }) }),
        ...around,
      };
    }
    const [name, how] = [this.label(), this.pick(['include', 'include', 'import'])];
    if (kind < 93) {
      this.files[`${name}.yaml`] = inner({ apart: true });
      return { [`${how}_tasks`]: `${name}.yaml`, ...around };
    }
    this.files[`roles/${name}/tasks/main.yaml`] = inner({ apart: true, role: true });
    return { [`${how}_role`]: { name }, ...around };
  }

  steps = (within) => Array.from({ length: 1 + this.below(within.depth === 0 ? 5 : 3) }, () => this.step(within));

  play() {
    const handler = (name) => ({
      name,
      ...(this.chance(10) ? { debug: { msg: this.label() }, failed_when: this.onSome().when } : this.show()),
      ...this.maybe(25, { run_once: true }),
    });
    const fatal = this.chance(12);
    return {
      ...this.maybe(30, { serial: this.pick([1, 2]) }),
      ...(fatal && { any_errors_fatal: true }),
      ...this.maybe(20, { force_handlers: true }),
      tasks: [...this.steps({ depth: 0, rescues: 0, fatal }), this.show()],
      handlers: HANDLERS.map(handler),
    };
  }
}

/** The files of a project, which are the same for the same seed. */
export function generateProject(seed) {
  const generator = new Generator(seed);
  const plays = [generator.play(), { tasks: [generator.show()] }];
  return {
    'playbook.yaml': plays.map((play) => ({ hosts: 'all', connection: 'local', gather_facts: false, ...play })),
    ...generator.files,
  };
}
