/** One for each of pvedaemon's workers, so that all are forked before the first can end. */
const WAVE = 3;

/**
 * Proxmox can lose a task's worker if another task ends while it is forked, and a create then leaves a stub that only
 * root can remove. So a node's creates go in waves, each begun when the one before has ended.
 */
export class Waves {
  readonly #waiting: (() => Promise<unknown>)[] = [];
  #rolling: Promise<void> | undefined;

  join<T>(work: () => Promise<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      this.#waiting.push(() => work().then(resolve, reject));
      this.#rolling ??= this.#roll();
    });
  }

  /** Settles once no create is under way or waiting. */
  async calm(): Promise<void> {
    await this.#rolling;
  }

  async #roll(): Promise<void> {
    while (this.#waiting.length > 0) await Promise.all(this.#waiting.splice(0, WAVE).map((work) => work()));
    this.#rolling = undefined;
  }
}
