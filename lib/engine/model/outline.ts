import type { Problem } from '../../common/errors.ts';
import type { IncludeStep, Play, Role, Step } from '../../playbook/types.ts';
import type { FramedStep } from './frame.ts';

export interface OutlineStep extends FramedStep {
  /** The includes that lead here, outermost first. */
  includes: FramedStep<IncludeStep>[];
  /** It is in a rescue or a handler, or a rescue would catch its failure. */
  contingent: boolean;
  /** It is in a rescue. */
  rescuing: boolean;
  /** For an include: what it holds is not known before the run. */
  opaque?: boolean;
}

export interface PlayOutline {
  play: Play;
  tasks: OutlineStep[];
  handlers: OutlineStep[];
  /** Every step, blocks among them. */
  steps: Set<Step>;
  /** Those that includes expose to the rest of the play. */
  exposed: Role[];
}

/** All of a playbook that can be seen before the run: also what fixed includes hold. */
export interface Outline {
  plays: PlayOutline[];
  problems: Problem[];
}
