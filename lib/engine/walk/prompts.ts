// `vars_prompt`. All plays' questions come before the run, which must know the answers to plan ahead.
import { IchorError, InputError } from '../../common/errors.ts';
import type { Vars } from '../../common/values.ts';
import type { Play, Prompt } from '../../playbook/types.ts';
import { asText } from '../../template/index.ts';
import { playFrame, withParams } from '../model/frame.ts';
import type { Terminal } from '../model/options.ts';
import type { Run } from '../model/run.ts';

async function typed(terminal: Terminal, { hidden, confirm }: Prompt, question: string): Promise<string> {
  const answer = await terminal.ask(`${question}: `, { hidden });
  if (!confirm || answer === (await terminal.ask(`confirm ${question}: `, { hidden }))) return answer;
  throw new IchorError('the two answers differ', { hint: 'Run again.' });
}

async function answerTo(run: Run, play: Play, prompt: Prompt, earlier: Vars): Promise<unknown> {
  const { terminal, redactor } = run.options;
  const { name, hidden, hash, position } = prompt;
  const frame = withParams(playFrame(play), earlier);
  const scope = run.variables.scope(undefined, frame);
  const usual = scope.render(prompt.default);
  if (!terminal && usual === undefined) {
    throw new InputError([
      { message: `there is no terminal at which to ask for ${name}`, hint: `Give it with -e ${name}=VALUE.`, position },
    ]);
  }
  const question = `${scope.render(prompt.question)}${usual === undefined || hidden ? '' : ` [${usual}]`}`;
  const given = terminal && (await typed(terminal, prompt, question));
  run.signal.throwIfAborted();
  if (hidden && given) redactor.add(given);
  const answer = given || (usual === undefined ? '' : asText(usual));
  if (!hash) return answer;
  return run.variables.scope(undefined, withParams(frame, { answer, hash })).evaluate('answer | password_hash(**hash)');
}

export async function promptedVariables(run: Run): Promise<Vars[]> {
  const { playbook, extraVars } = run.options;
  const all: Vars[] = [];
  for (const play of playbook.plays) {
    const answers: Vars = {};
    for (const prompt of play.prompts.filter(({ name }) => !Object.hasOwn(extraVars, name))) {
      answers[prompt.name] = await answerTo(run, play, prompt, answers);
    }
    all.push(answers);
  }
  return all;
}
